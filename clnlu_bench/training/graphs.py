"""Whole training iterations as CUDA graphs.

These models keep a GPU waiting while Python launches hundreds of small kernels. A graph launches them all at
once, but runs no Python, so only code that is known to do nothing else is captured.
"""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import torch
from torch import Tensor, nn

from clnlu_bench.models.examples import IGNORE, Examples
from clnlu_bench.training.stages import is_stock

# A graph has one shape, so batches are padded up to multiples of this.
MULTIPLE = 8
# A capture costs tens of replays. Until a shape has come up this often, it borrows the largest graph.
OFTEN = 16

Declared = TypeVar("Declared", bound=Callable[..., object])
Shape = tuple[int, int]


def capturable(declared: Declared) -> Declared:
    """Declare that a layer's class computes with tensors alone and on each utterance apart, or that a
    `before_training_iteration` changes nothing but the batch. A subclass or an override declares it anew."""
    declared.is_capturable = True  # type: ignore[attr-defined]
    return declared


def is_declared(code: object) -> bool:
    return "is_capturable" in vars(code)


def graphs_are_wanted(device: torch.device) -> bool:
    """They are off by default until their tests have passed on a GPU."""
    return device.type == "cuda" and os.environ.get("CLNLU_CUDA_GRAPHS") == "1"


def can_capture(model: nn.Module) -> bool:
    """A graph would skip a layer's hooks, and batch statistics would count the rows that fill a batch up."""
    return all(
        (is_stock(layer) or is_declared(type(layer)))
        and not (layer._forward_hooks or layer._forward_pre_hooks or layer._backward_hooks or layer._backward_pre_hooks)
        and not hasattr(layer, "running_mean")
        for layer in model.modules()
    )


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
    """Trains on batches. A shape's first iteration runs as usual, and is captured if it never waited for the GPU."""

    def __init__(self, loss_of: Callable[[Examples], Tensor], optimizer: torch.optim.Optimizer, data: Examples) -> None:
        self.loss_of, self.optimizer = loss_of, optimizer
        self.shapes = Shapes(data.x.shape[1])
        self.captured: dict[Shape, tuple[Examples, torch.cuda.CUDAGraph]] = {}
        self.summed_loss = torch.zeros((), device=data.x.device)
        optimizer.zero_grad()

    def train(self, batch: Examples) -> None:
        shape = self.shapes.choose(*batch.x.shape)
        inputs, graph = self.captured.get(shape) or (blank(batch, shape), None)
        fill(inputs, batch)
        if graph is not None:
            return graph.replay()
        with _on_side_stream():
            if _never_waits(lambda: self._iterate(inputs)):
                self.captured[shape] = inputs, self._capture(inputs)
        return None

    def _iterate(self, inputs: Examples) -> None:
        loss = self.loss_of(inputs)
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.summed_loss += loss.detach()

    def _capture(self, inputs: Examples) -> torch.cuda.CUDAGraph:
        for group in self.optimizer.param_groups:
            group["capturable"] = True  # fused Adam always is, but asks to be told
        return _graph_of(lambda: self._iterate(inputs), _first_graph())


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
    """Keeps one pool of memory alive for all graphs. None holds anything there between its replays."""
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


def _never_waits(work: Callable[[], None]) -> bool:
    """Do the work, and tell whether it got by without reading a result from the GPU, which no graph can."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        usual = torch.cuda.get_sync_debug_mode()
        torch.cuda.set_sync_debug_mode("warn")
        try:
            work()
        finally:
            torch.cuda.set_sync_debug_mode(usual)
    return not any("synchronizing CUDA operation" in str(each.message) for each in caught)
