"""Utterances as tensors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

IGNORE = -100
INFERENCE_BATCH = 128


@dataclass(frozen=True)
class Examples:
    """Token ids `x` (N, L), labels `y` and tasks `t` (N,).

    In `x`, 0 is padding, a positive id starts a word and a negative id is any other piece. `y` is (N,) for
    intents. For slots it is (N, L), with a tag where `x > 0` and `IGNORE` elsewhere.
    """

    x: Tensor
    y: Tensor
    t: Tensor

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, index: Tensor | slice) -> "Examples":
        """A copy of some examples, padded no further than the longest of them."""
        index = sent(index, self.x.device) if isinstance(index, Tensor) else index
        x, y = trimmed(self.x[index]), self.y[index]
        return Examples(x.clone(), (y[:, : x.shape[1]] if y.dim() == 2 else y).clone(), self.t[index].clone())

    def pick(self, index: Tensor) -> "Examples":
        """`self[index]` for use within an epoch. On a GPU the padding stays, since measuring it means waiting."""
        if self.x.is_cpu:
            return self[index]
        index = sent(index, self.x.device)
        return Examples(self.x[index], self.y[index], self.t[index])

    def to(self, device: torch.device | str) -> "Examples":
        device = torch.device(device)
        return Examples(sent(self.x, device), sent(self.y, device), sent(self.t, device))

    def sample(self, count: int) -> "Examples":
        """At most `count` random examples, none twice."""
        return self[torch.randperm(len(self))[:count]]

    @staticmethod
    def cat(parts: Sequence["Examples | None"]) -> "Examples":
        """Join examples of any widths. A None, such as a buffer that is still empty, is skipped."""
        present = [part for part in parts if part is not None]
        width = max(part.x.shape[1] for part in present)
        return Examples(
            torch.cat([widened(part.x, width) for part in present]),
            torch.cat([widened(p.y, width, IGNORE) if p.y.dim() == 2 else p.y for p in present]),
            torch.cat([part.t for part in present]),
        )


def sent(tensor: Tensor, device: torch.device) -> Tensor:
    """`tensor.to(device)`, without waiting for the work that a GPU has queued."""
    if tensor.is_cpu and device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def widened(tensor: Tensor, width: int, fill: float = 0) -> Tensor:
    """Pad or cut the last dimension to `width`."""
    return functional.pad(tensor, (0, width - tensor.shape[-1]), value=fill)


def lengths(x: Tensor) -> Tensor:
    return (x != 0).sum(1)


def trimmed(x: Tensor) -> Tensor:
    return x[:, : int(lengths(x).max())] if len(x) else x


def inference_batches(x: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Batches of like length, as indices and tokens. They depend on `x` alone, so predictions repeat exactly."""
    sizes, order = lengths(x).sort(stable=True)
    for members, widths in zip(order.split(INFERENCE_BATCH), sizes.cpu().split(INFERENCE_BATCH), strict=True):
        if len(members):
            yield members, x[members, : int(widths[-1])]


def padded(rows: Sequence[Sequence[int]]) -> Tensor:
    x = np.zeros((len(rows), max(map(len, rows), default=1)), dtype=np.int64)
    for target, row in zip(x, rows, strict=True):
        target[: len(row)] = row
    return torch.from_numpy(x)


def row_keys(x: Tensor) -> Iterator[bytes]:
    """For each utterance, bytes that do not depend on how far it is padded."""
    return (row.tobytes().rstrip(b"\0") for row in x.cpu().numpy())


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
