"""The inference decision engines of Shen, Zeng and Jin 2019, which ProgModel and its rival FT-Cp share."""

from collections.abc import Sequence

import torch
from torch import Tensor

from clnlu_bench import widened

CITATION = "Shen, Zeng and Jin 2019, A Progressive Model to Enable Continual Learning for Semantic Slot Filling"


def combined(logits: Sequence[Tensor], knows: Sequence[Tensor]) -> Tensor:
    """c-IDE: for each word, the sum (B, C, L) of the probabilities from the components that know the word.

    Component k gives `logits[k]` (B, C_k, L) and `knows[k]` (B, L). Where none knows a word, all count.
    """
    labels = logits[-1].shape[1]
    probabilities = torch.stack([widened(each.movedim(1, -1).softmax(-1), labels) for each in logits])
    known = torch.stack(list(knows))
    votes = known | ~known.any(0)
    return (probabilities * votes[..., None]).sum(0).movedim(-1, 1)
