"""How the arithmetic is done: mixed precision, and a fast dropout on a CPU."""

import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from clnlu_bench.errors import ClnluError
from clnlu_bench.models.tokens import Tokens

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


def is_mixed() -> bool:
    return _precision.get() == "bfloat16"


def mixed_precision(like: Tensor | Tokens, wanted: bool = True) -> torch.autocast:
    """A context in which matrix products on the device of `like` use the run's precision, or else float32."""
    return torch.autocast(like.device.type, torch.bfloat16, enabled=wanted and is_mixed())


def processor() -> tuple[str, bool]:
    """The CPU's name, and whether it multiplies bfloat16 in hardware."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    facts = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    native = {"avx512_bf16", "amx_bf16"} & set(facts.get("flags", "").split())
    return facts.get("model name") or platform.processor() or platform.machine(), bool(native)


def has_bfloat16(device: str) -> bool:
    if device.partition(":")[0] not in ("cpu", "cuda"):
        raise ClnluError(f"The device must be auto, cpu or cuda, not {device!r}.")
    if device != "cpu" and not torch.cuda.is_available():
        raise ClnluError("No CUDA GPU can be used. Use --device cpu.")
    return processor()[1] if device == "cpu" else torch.cuda.is_bf16_supported(including_emulation=False)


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


class FastDropout(TorchFunctionMode):
    """For a network that calls torch's dropout as a function, as BART and T5 do."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        if function is functional.dropout and options["training"]:
            return dropout(arguments[0], options["p"])
        return function(*arguments, **(options or {}))
