"""Predictions for many utterances."""

from collections.abc import Callable

import torch
from torch import Tensor

from clnlu_bench.models.examples import inference_batches


@torch.no_grad()
def predict_all(decide: Callable[[Tensor, Tensor], Tensor], x: Tensor, t: Tensor) -> list[list[int]]:
    """Label ids for each utterance, one a word or just one, from `decide`'s (B, L) or (B,)."""
    predictions: list[list[int]] = [[] for _ in range(len(x))]
    # All batches are queued before any result is read, so a GPU is waited for once.
    decided = [(members, batch > 0, decide(batch, t[members])) for members, batch in inference_batches(x)]
    for results in decided:
        for index, words, labels in zip(*(each.cpu().numpy() for each in results), strict=True):
            predictions[index] = labels[words].tolist() if labels.ndim else [int(labels)]
    return predictions
