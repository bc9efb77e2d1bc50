"""Predictions for many utterances."""

from collections.abc import Callable

import torch
from torch import Tensor

from clnlu_bench.models.examples import inference_batches, trimmed


@torch.no_grad()
def predict_all(decide: Callable[[Tensor, Tensor], Tensor], x: Tensor, t: Tensor) -> list[list[int]]:
    """Label ids for each utterance, one a word or just one, from `decide`'s (B, L) or (B,)."""
    predictions: list[list[int]] = [[] for _ in range(len(x))]
    for members in inference_batches(x) if len(x) else ():
        batch = trimmed(x[members])
        starts_word = (batch > 0).cpu().numpy()
        chosen = decide(batch, t[members]).cpu().numpy()
        for index, labels, words in zip(members.tolist(), chosen, starts_word, strict=True):
            predictions[index] = labels[words].tolist() if chosen.ndim == 2 else [int(labels)]
    return predictions
