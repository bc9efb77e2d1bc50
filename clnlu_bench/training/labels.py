"""The label set, which grows with the experiences that have been met."""

from collections.abc import Sequence

import torch

from clnlu_bench.data.utterance import Utterance
from clnlu_bench.models.encoder import Encoder
from clnlu_bench.models.examples import IGNORE, Examples
from clnlu_bench.streams.stream import Kind, labels_of


def inputs_of(encoder: Encoder, utterances: Sequence[Utterance]) -> torch.Tensor:
    if encoder.per_word:
        return encoder.tokenize([utterance.tokens or () for utterance in utterances])
    return encoder.tokenize([utterance.text for utterance in utterances])


class Labels:
    """Numbers labels in the order of their arrival."""

    def __init__(self, kind: Kind) -> None:
        self.kind: Kind = kind
        self.ids: dict[str, int] = {}

    @property
    def names(self) -> list[str]:
        return list(self.ids)

    def encode(self, encoder: Encoder, utterances: Sequence[Utterance], task: int) -> Examples:
        """Turn utterances into examples, and add their labels to the set."""
        x = inputs_of(encoder, utterances)
        labels = (label for utterance in utterances for label in labels_of(utterance, self.kind))
        y = torch.tensor([self.ids.setdefault(label, len(self.ids)) for label in labels], dtype=torch.long)
        if self.kind == "slots":
            y = torch.full_like(x, IGNORE).masked_scatter_(x > 0, y)
        return Examples(x, y, torch.full((len(x),), task if self.kind == "tasks" else 0))
