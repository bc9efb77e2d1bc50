"""Reservoir sampling, a whole experience at a time."""

import torch
from torch import Tensor


def admit(new: int, offered: int, capacity: int) -> Tensor:
    """Indices into a buffer followed by `new` examples, such that all ever offered are equally likely to stay.

    The buffer is a uniform sample of the `offered` earlier examples, so it can stand in for those drawn.
    """
    held = min(offered, capacity)
    drawn = torch.randperm(offered + new)[:capacity]
    arrivals = drawn[drawn >= offered] - offered + held
    return torch.cat([torch.randperm(held)[: len(drawn) - len(arrivals)], arrivals])
