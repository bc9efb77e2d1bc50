"""Labelled utterances as tensors."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from clnlu_bench.models.tokens import Tokens, sent, widened
from clnlu_bench.problems.problem import Problem

IGNORE = -100


@dataclass(frozen=True)
class Examples:
    """N utterances `x`, their labels `y` and their tasks `t` (N,).

    `y` is (N,) for intents. For slots it is (N, L), with a tag at `x.word_starts` and `IGNORE` elsewhere. For both
    it is (N, 1 + L), with the intent first.
    """

    x: Tokens
    y: Tensor
    t: Tensor

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, index: Tensor | slice | int) -> "Examples":
        """A copy of some examples, padded no further than the longest of them."""
        rows = torch.arange(len(self))[index.cpu() if isinstance(index, Tensor) else index].reshape(-1)
        return self.pick(rows, int(self.x.mask[sent(rows, self.x.device)].any(0).sum()) or None)

    def pick(self, rows: Tensor, width: int | None = None) -> "Examples":
        """As `Tokens.pick`."""
        x, there = self.x.pick(rows, width), sent(rows, self.x.device)
        return Examples(x, self._labels(x.shape[1], self.y).index_select(0, there), self.t.index_select(0, there))

    def cut(self, rows: slice, width: int) -> "Examples":
        return Examples(self.x.cut(rows, width), self._labels(width, self.y[rows]).contiguous(), self.t[rows])

    def _labels(self, width: int, y: Tensor) -> Tensor:
        """Rows of `self.y`, fitted to tokens of that width."""
        if y.dim() == 1 or not (spare := self.x.shape[1] - width):
            return y
        return y[:, :-spare] if spare > 0 else widened(y, y.shape[1] - spare, IGNORE)

    def to(self, device: torch.device | str) -> "Examples":
        return Examples(self.x.to(device), sent(self.y, torch.device(device)), sent(self.t, torch.device(device)))

    def sample(self, count: int) -> "Examples":
        """At most `count` random examples, none twice."""
        return self[torch.randperm(len(self))[:count]]

    @staticmethod
    def cat(parts: Sequence["Examples | None"]) -> "Examples":
        """Join examples of any widths. A None, such as a buffer that is still empty, is skipped."""
        present = [part for part in parts if part is not None]
        x = Tokens.cat([part.x for part in present])
        y = torch.cat([part._labels(x.shape[1], part.y) for part in present])
        return Examples(x, y, torch.cat([part.t for part in present]))


def label_places(problem: Problem, x: Tokens) -> Tensor:
    """True where `y` has a label."""
    intent = x.mask[:, : int("intent" in problem.targets)]
    return torch.cat([intent, x.word_starts], 1) if problem.per_word else intent[:, 0]


def labels_by_utterance(y: Tensor, places: Tensor) -> list[list[int]]:
    rows = (each.reshape(len(each), -1).cpu().numpy() for each in (y, places))
    return [labels[used].tolist() for labels, used in zip(*rows, strict=True)]


def by_position(tensor: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Flatten logits (B, C) or (B, C, L) to (N, C), beside their N labels. Untagged positions drop out.

    To count them a GPU has to be waited for, unless `y` is on the CPU. `mean_by_position` never waits.
    """
    places = (y != IGNORE).flatten().nonzero()[:, 0]
    return tensor.movedim(1, -1).flatten(0, -2)[sent(places, tensor.device)], y.flatten()[places]


def mean_by_position(losses: Tensor, y: Tensor) -> Tensor:
    """The mean of `losses` (B,) or (B, L) over the positions that have a label."""
    labelled = y != IGNORE
    return torch.where(labelled, losses, 0).sum() / labelled.sum()
