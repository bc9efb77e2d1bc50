"""Checkpoints between the epochs of a first step, which may hold many experiences and take long."""

import io
import random
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from avalanche.core import SupervisedPlugin

from clnlu_bench import cache
from clnlu_bench.training.stages import Stages


def hooks_within_epochs(plugin: object) -> list[object]:
    moments = ("training_epoch", "training_iteration", "forward", "backward", "update")
    names = (f"{side}_{moment}" for side in ("before", "after") for moment in moments)
    hooks = {name: getattr(type(plugin), name, None) for name in names}
    return [hook for name, hook in hooks.items() if hook not in (None, getattr(SupervisedPlugin, name))]


class Stateful(Protocol):
    def state_dict(self) -> dict[str, Any]: ...
    def load_state_dict(self, state: dict[str, Any], /) -> object: ...


class Generators:
    """The global random generators, as plain values that `torch.load` takes without running code."""

    def __init__(self, device: torch.device) -> None:
        self.cards = [device] if device.type == "cuda" else []

    def state_dict(self) -> dict[str, Any]:
        name, key, *rest = np.random.get_state()
        return {
            "python": random.getstate(),
            "numpy": (name, np.asarray(key).tolist(), *rest),
            "cpu": torch.get_rng_state(),
            "cards": [torch.cuda.get_rng_state(card) for card in self.cards],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        random.setstate(state["python"])
        np.random.set_state(state["numpy"])
        torch.set_rng_state(state["cpu"])
        for card, each in zip(self.cards, state["cards"], strict=True):
            torch.cuda.set_rng_state(each, card)


class Midway:
    """Keeps `parts` in the cache under `path`, so that whichever row next needs this training goes on with it."""

    def __init__(self, path: Path, stages: Stages, parts: list[Stateful]) -> None:
        self.path, self.stages, self.parts = path, stages, [*parts, Generators(stages.device)]
        self.started = self.saved_at = stages.seconds()

    def restore(self) -> int:
        """Load the checkpoint if there is one, and return the epochs that it had done."""
        if (content := cache.read_sealed(self.path)) is None:
            return 0
        epochs, seconds, states = torch.load(io.BytesIO(content), "cpu", weights_only=True)
        for part, state in zip(self.parts, states, strict=True):
            part.load_state_dict(state)
        self.saved_at = self.started + seconds
        self.stages.set_clock(self.saved_at)
        return int(epochs)

    def save_if_due(self, epochs: int) -> None:
        """Half as often as between steps, since the optimizer's moments triple the size."""
        if self.stages.seconds() - self.saved_at < 2 * cache.CHECKPOINT_SECONDS:
            return
        self.saved_at, content = self.stages.seconds(), io.BytesIO()
        torch.save((epochs, self.saved_at - self.started, [part.state_dict() for part in self.parts]), content)
        cache.write_sealed(self.path, content.getvalue())
        self.stages.set_clock(self.saved_at)

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
