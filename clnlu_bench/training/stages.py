"""Work that rows share: computed once, found by its content, and charged to each row that uses it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import perf_counter

import safetensors.torch
import torch
from filelock import FileLock
from torch import Tensor

from clnlu_bench import cache
from clnlu_bench.models.encoder import Encoder, Fixed, Remembered
from clnlu_bench.models.tokens import Tokens
from clnlu_bench.training.footprint import digest
from clnlu_bench.training.strategy_code import StrategyCode

SECONDS = "(seconds)"
# Fewer utterances than this are encoded in about the time that a cache entry takes to write.
WORTH_SHARING = 256


class Stages(Fixed):
    """`context` names what shapes every stage: the engine's code, the encoder's source and the hardware."""

    def __init__(self, context: str | None, device: torch.device, code: StrategyCode | None = None) -> None:
        self.context, self.device, self.code = context, device, code or StrategyCode()
        self._charged = 0.0

    def seconds(self) -> float:
        """A clock on which a stage takes as long as computing it did, whoever did that."""
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        return perf_counter() + self._charged

    def set_clock(self, seconds: float) -> None:
        self._charged += seconds - self.seconds()

    def path(self, inputs: object) -> Path:
        return cache.stage_folder() / f"{digest([self.context, inputs])}.stage"

    def shared(self, inputs: object, compute: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
        if self.context is None:
            return compute()
        asked = self.seconds()
        path = self.path(inputs)
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if (content := cache.read_sealed(path)) is None:
                started = self.seconds()
                result = compute()
                result[SECONDS] = torch.tensor(self.seconds() - started)
                copies = {name: tensor.contiguous().clone() for name, tensor in result.items()}
                cache.write_sealed(path, safetensors.torch.save(copies))
                cache.trim(cache.limit_bytes())
            else:
                result = safetensors.torch.load(content)
                with suppress(OSError):
                    path.touch()  # marks it as recently used
        self.set_clock(asked + float(result.pop(SECONDS)))
        return result

    def features(self, encoder: Encoder, x: Tokens) -> Remembered:
        """What a frozen encoder gives for `x`."""
        if len(x) < WORTH_SHARING or self.code.has_altered(encoder):
            return Remembered(x, encoder.all_features(x), encoder.per_word)
        inputs = encoder.settings.model_dump(), self.code.identity(encoder), x
        features = self.shared(inputs, lambda: {"features": encoder.all_features(x)})["features"]
        return Remembered(x, features.to(x.device), encoder.per_word)


@contextmanager
def remembering(encoder: Encoder, features: Remembered | None) -> Iterator[None]:
    earlier, encoder.remembered = encoder.remembered, features
    try:
        yield
    finally:
        encoder.remembered = earlier
        if earlier is None:  # it is left with the attributes that it had
            del encoder.remembered
