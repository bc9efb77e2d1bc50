"""How the arithmetic is done: mixed precision, two kernels at once on a GPU, and a fast dropout on a CPU."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

_precision = ContextVar("precision", default="float32")


@contextmanager
def precision(name: str) -> Iterator[None]:
    """Choose what `mixed_precision` does. Weights, losses and a strategy's own sums stay in float32.

    cuDNN's LSTM has TF32 in place of bfloat16. It would use that in a float32 run too, unless told not to.
    """
    token, usual = _precision.set(name), torch.backends.cudnn.allow_tf32
    torch.backends.cudnn.allow_tf32 = name == "bfloat16"
    try:
        yield
    finally:
        _precision.reset(token)
        torch.backends.cudnn.allow_tf32 = usual


def mixed_precision(like: Tensor) -> torch.autocast:
    """A context in which matrix products on the device of `like` use the run's precision."""
    return torch.autocast(like.device.type, torch.bfloat16, enabled=_precision.get() == "bfloat16")


@cache
def _second_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


def side_by_side(device: torch.device, one: Callable[[], Tensor], other: Callable[[], Tensor]) -> tuple[Tensor, Tensor]:
    """Two independent results. A GPU works on both at once, in the backward pass too.

    Each stream has its own memory, so `other` must itself make the tensors that its backward pass reads.
    """
    if device.type != "cuda":
        return one(), other()
    here, there = torch.cuda.current_stream(device), _second_stream(device)
    there.wait_stream(here)
    first = one()
    with torch.cuda.stream(there):
        second = other()
    here.wait_stream(there)
    return first, second


def dropout(values: Tensor, rate: float) -> Tensor:
    """Torch draws a CPU mask one number at a time; this takes four from each 64 random bits."""
    if rate == 0 or values.device.type != "cpu":
        return functional.dropout(values, rate)
    count = values.numel()
    bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(count // 4 + 1)
    keep = bits.view(np.uint16)[:count] >= round(rate * 2**16)
    mask = torch.from_numpy(keep.view(np.uint8)).view(values.shape).to(values.dtype)
    return values * mask.mul_(1 / (1 - rate))


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p) if self.training else input
