"""Utterances as an encoder reads them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

INFERENCE_BATCH = 128
NO_TENSOR = "Tokens are no tensor: use their `ids`, `mask` or `word_starts`"
# What a tokenizer is given: a text or, for a tagger, its words.
Text = str | Sequence[str]


@dataclass(frozen=True, eq=False)
class Tokens:
    """The tokenizer's own `ids` (B, L) for B `texts`, with `mask` (B, L) false where they are only padding.

    For a tagger, `word_starts` (B, L) marks the first piece of each word, which is where its tag stands.
    """

    ids: Tensor
    mask: Tensor
    word_starts: Tensor
    texts: NDArray[np.object_]

    @staticmethod
    def of(texts: Sequence[Text], ids: Sequence[Sequence[int]], word_starts: Sequence[Sequence[bool]]) -> "Tokens":
        sizes = np.array([*map(len, ids)], int)
        mask = np.arange(sizes.max(initial=1)) < sizes[:, None]
        padded, starts = np.zeros(mask.shape, np.int64), np.zeros_like(mask)
        padded[mask], starts[mask] = ([value for row in rows for value in row] for rows in (ids, word_starts))
        tensor = torch.from_numpy
        return Tokens(tensor(padded), tensor(mask), tensor(starts), np.fromiter(texts, object, len(texts)))

    @property
    def shape(self) -> torch.Size:
        return self.ids.shape

    @property
    def device(self) -> torch.device:
        return self.ids.device

    @property
    def lengths(self) -> Tensor:
        return self.mask.sum(1)

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, index: Tensor | slice | int) -> "Tokens":
        return self.pick(torch.arange(len(self))[index.cpu() if isinstance(index, Tensor) else index].reshape(-1))

    def __eq__(self, other: object) -> bool:
        """Without this, `x != 0` would pass for a mask."""
        if isinstance(other, int):
            raise TypeError(NO_TENSOR)
        return self is other

    __hash__ = object.__hash__

    def _map(self, change: Callable[[Tensor], Tensor], texts: NDArray[np.object_]) -> "Tokens":
        return Tokens(change(self.ids), change(self.mask), change(self.word_starts), texts)

    def pick(self, rows: Tensor, width: int | None = None) -> "Tokens":
        """A copy of some rows, cut to `width`. `rows` are on the CPU, so a GPU is not waited for."""
        there = sent(rows, self.device)
        return self._map(lambda part: part[:, :width].index_select(0, there), self.texts[rows.numpy()])

    def cut(self, rows: slice, width: int) -> "Tokens":
        return self._map(lambda part: part[rows, :width].contiguous(), self.texts[rows])

    def to(self, device: torch.device | str, non_blocking: bool = True) -> "Tokens":
        return self if self.device == device else self._map(lambda part: sent(part, torch.device(device)), self.texts)

    def by_length(self) -> Iterator[tuple[Tensor, "Tokens"]]:
        """Batches of like length with their rows. They depend on the tokens alone, so predictions repeat exactly."""
        sizes, order = self.lengths.cpu().sort(stable=True)
        for start in range(0, len(self), INFERENCE_BATCH):
            rows = order[start : start + INFERENCE_BATCH]
            yield rows, self.pick(rows, int(sizes[start + len(rows) - 1]))

    @staticmethod
    def cat(parts: Sequence["Tokens"]) -> "Tokens":
        width = max(part.shape[1] for part in parts)
        wide = [p if p.shape[1] == width else p._map(lambda each: widened(each, width), p.texts) for p in parts]
        ids, mask, word_starts = map(torch.cat, zip(*((p.ids, p.mask, p.word_starts) for p in wide), strict=True))
        return Tokens(ids, mask, word_starts, np.concatenate([part.texts for part in parts]))

    # What follows is what Avalanche's stock plugins ask of their inputs.

    def size(self, dim: int) -> int:
        return self.shape[dim]

    def clone(self) -> "Tokens":
        return self[:]

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if function is not torch.cat:
            raise TypeError(NO_TENSOR)
        return cls.cat(arguments[0])


def sent(tensor: Tensor, device: torch.device) -> Tensor:
    """`tensor.to(device)`, without waiting for the work that a GPU has queued."""
    if tensor.is_cpu and device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def widened(tensor: Tensor, width: int, fill: float = 0) -> Tensor:
    """Pad or cut the last dimension to `width`."""
    return functional.pad(tensor, (0, width - tensor.shape[-1]), value=fill)
