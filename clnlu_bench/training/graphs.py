"""Whole training iterations as CUDA graphs.

These models keep a GPU waiting while Python launches hundreds of small kernels. A graph launches them all at
once, but runs no Python, so only code that is known to do nothing else is captured.
"""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import torch
from torch import Tensor, nn

from clnlu_bench.models.examples import IGNORE, Examples
from clnlu_bench.training.author import is_stock

# A graph has one shape, so batches are padded up to multiples of this.
MULTIPLE = 8
# A capture costs tens of replays. Until a shape has come up this often, it borrows the largest graph.
OFTEN = 16

Declared = TypeVar("Declared", bound=Callable[..., object])
Shape = tuple[int, int]
Update = Callable[[list[Tensor]], None]  # trains on Avalanche's [x, y, t]


def capturable(declared: Declared) -> Declared:
    """Declare that a layer's class or a hook computes with tensors alone, and is not misled by utterances without
    labels. A subclass or an override declares it anew. `before_training_iteration` is run for every batch."""
    declared.is_capturable = True  # type: ignore[attr-defined]
    return declared


def _is_declared(code: object) -> bool:
    return "is_capturable" in getattr(code, "__dict__", ())


def graphs_are_wanted() -> bool:
    """They are off by default until their tests have passed on a real GPU."""
    return os.environ.get("CLNLU_CUDA_GRAPHS") == "1"


def can_capture(model: nn.Module, hooks: Iterable[object] = ()) -> bool:
    """Batch statistics would count the rows that fill a batch up."""
    layers = list(model.modules())
    code = [*hooks, *(type(layer) for layer in layers if not is_stock(layer))]
    for layer in layers:
        for each in (layer._forward_hooks, layer._forward_pre_hooks, layer._backward_hooks, layer._backward_pre_hooks):
            code += each.values()
    return all(map(_is_declared, code)) and not any(hasattr(layer, "running_mean") for layer in layers)


class Shapes:
    """Chooses the shape that each batch is padded to. None is wider than the data, which the encoder can take."""

    def __init__(self, width: int) -> None:
        self.largest = 0, width
        self.met = Counter[Shape]()

    def choose(self, count: int, width: int) -> Shape:
        count += -count % MULTIPLE
        self.largest = max(count, self.largest[0]), max(width, self.largest[1])
        snug = count, min(width + -width % MULTIPLE, self.largest[1])
        self.met[snug] += 1
        return snug if self.met[snug] > OFTEN else self.largest


def blank(like: Examples, shape: Shape) -> Examples:
    return Examples(like.x.new_empty(shape), like.y.new_empty(shape[: like.y.dim()]), like.t.new_empty(shape[0]))


def fill(target: Examples, batch: Examples) -> None:
    """Spare rows repeat the first utterance without its labels, so they add nothing to the loss."""
    count, width = batch.x.shape
    target.x.zero_()[:count, :width] = batch.x
    target.y.fill_(IGNORE)[tuple(map(slice, batch.y.shape))] = batch.y
    target.t[:count] = batch.t
    if count < len(target):
        target.x[count:], target.t[count:] = target.x[0], batch.t[0]


class Graphs:
    """Replays `iterate`. A shape's first iteration runs as usual, and is captured if it never waited for the GPU."""

    def __init__(self, iterate: Update, optimizer: torch.optim.Optimizer, width: int) -> None:
        self.iterate, self.optimizer, self.shapes = iterate, optimizer, Shapes(width)
        self.captured: dict[Shape, tuple[Examples, torch.cuda.CUDAGraph]] = {}

    def update(self, tensors: list[Tensor]) -> None:
        batch = Examples(*tensors)
        shape = self.shapes.choose(*batch.x.shape)
        inputs, graph = self.captured.get(shape) or (blank(batch, shape), None)
        fill(inputs, batch)
        if graph is not None:
            return graph.replay()

        def iterate() -> None:
            self.iterate([inputs.x, inputs.y, inputs.t])

        with _on_side_stream():
            if never_waits(iterate):
                for group in self.optimizer.param_groups:
                    group["capturable"] = True  # fused Adam always is, but asks to be told
                self.captured[shape] = inputs, _graph_of(iterate, _first_graph())
        return None


def _graph_of(work: Callable[[], object], sharing: torch.cuda.CUDAGraph | None = None) -> torch.cuda.CUDAGraph:
    """`torch.cuda.graph` would first wait for the GPU and hand back all cached memory."""
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin(pool=sharing.pool() if sharing else None, capture_error_mode="thread_local")
    try:
        work()
    finally:
        graph.capture_end()
    return graph


@cache
def _first_graph() -> torch.cuda.CUDAGraph:
    """Keeps one pool of memory alive for all graphs. A replay writes all that it reads there."""
    return _graph_of(lambda: torch.zeros((), device="cuda"))


@cache
def _side_stream() -> torch.cuda.Stream:
    return torch.cuda.Stream()


@contextmanager
def _on_side_stream() -> Iterator[None]:
    """CUDA cannot capture its default stream."""
    _side_stream().wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(_side_stream()):
        yield
    torch.cuda.current_stream().wait_stream(_side_stream())


def never_waits(work: Callable[[], object]) -> bool:
    """Do the work, and tell whether it got by without reading a result from the GPU, which no graph can."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        usual = torch.cuda.get_sync_debug_mode()
        torch.cuda.set_sync_debug_mode("warn")
        try:
            work()
        finally:
            torch.cuda.set_sync_debug_mode(usual)
    return not any("synchronizing CUDA operation" in str(each.message) for each in caught)
