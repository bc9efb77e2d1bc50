"""What spares the training loop work that has been done before. None of it changes a result."""

import io
import json
import random
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from avalanche.core import SupervisedPlugin
from torch import Tensor

from clnlu_bench import cache
from clnlu_bench.models.growing import load_grown
from clnlu_bench.models.model import Model
from clnlu_bench.models.tokens import Tokens
from clnlu_bench.training.optimizer import Groups
from clnlu_bench.training.stages import remembering

if TYPE_CHECKING:
    from clnlu_bench.training.learner import Learner

CURVES = "(curves)"
MOMENTS = ("training_epoch", "training_iteration", "forward", "backward", "update")
HOOKS_WITHIN_EPOCHS = [f"{side}_{moment}" for side in ("before", "after") for moment in MOMENTS]


def share_base_stage(learner: "Learner") -> None:
    """Train it without the row's plugins, or find it in the cache by everything that shapes it."""

    def compute() -> dict[str, Tensor]:
        plugins, learner.plugins = learner.plugins, [learner.clock]
        learner.descend(learner.groups(learner.settings.lr, learner.settings.head_lr))
        learner.plugins = plugins
        figures = bytearray(json.dumps(learner.curves.state_dict()).encode())
        return {**learner.model.state_dict(), CURVES: torch.frombuffer(figures, dtype=torch.uint8)}

    own_figures, learner.curves.noted = learner.curves.noted, defaultdict(list)
    recipe = _recipe(learner)
    state = learner.stages.shared(recipe, compute) if recipe else compute()
    learner.curves.noted = own_figures
    learner.curves.load_state_dict(json.loads(state.pop(CURVES).numpy().tobytes()))
    _skip_epochs(learner, len(learner.curves.epochs))
    load_grown(learner.model, state)


def frozen_features(learner: "Learner") -> AbstractContextManager[None]:
    """Within it, a frozen encoder looks up what it gave for the step's data."""
    model, features = learner.model, None
    if model.features_are_fixed:
        train = learner.dataloader.examples if learner.is_usual else learner.train_data
        dev = [learner.dev_data.x] if learner.settings.patience else []
        features = learner.stages.features(model.encoder, Tokens.cat([train.x, *dev]))
        # A hook, or a model with a `forward` of its own, may show the encoder other tokens.
        if learner.device.type == "cuda" and _is_plain(learner) and type(model).forward is Model.forward:
            features.is_complete = not learner.stages.code.has_altered(model)
    return remembering(model.encoder, features)


@contextmanager
def checkpointed_epochs(learner: "Learner", groups: Groups, parts: list[Any]) -> Iterator[Iterator[int]]:
    """The epochs left to train. A first step may hold many experiences, so it goes on from where any row left it.

    `parts` have a `state_dict`. What a plugin does within the epochs cannot be restored.
    """
    recipe = _recipe(learner) if learner.steps_done == learner.epochs == 0 and _is_plain(learner) else None
    if not recipe:
        yield iter(range(learner.train_epochs))
        return
    stages, parts = learner.stages, [learner.model, *parts, Generators(learner.device)]
    path, started = stages.path([recipe, groups]), stages.seconds()
    if content := cache.read_sealed(path):
        done, seconds, states = torch.load(io.BytesIO(content), "cpu", weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
        stages.set_clock(started + seconds)
        _skip_epochs(learner, done)

    def epochs() -> Iterator[int]:
        saved_at = stages.seconds()
        for epoch in range(learner.epochs, learner.train_epochs):
            # Half as often as between steps, since the optimizer's moments triple the size.
            if epoch and (now := stages.seconds()) - saved_at >= 2 * cache.CHECKPOINT_SECONDS:
                saved_at, file = now, io.BytesIO()
                torch.save((epoch, now - started, [part.state_dict() for part in parts]), file)
                cache.write_sealed(path, file.getvalue())
                stages.set_clock(now)
            yield epoch

    yield epochs()
    path.unlink(missing_ok=True)


def _recipe(learner: "Learner") -> object:
    """All that shapes the epochs if no plugin takes part, or None if that cannot be told."""
    code, setup, loader = learner.stages.code, learner.setup, learner.dataloader
    if not learner.stages.context or code.has_altered(learner.model, learner, loader):
        return None
    settings = learner.settings.model_dump(), learner.train_epochs, setup.encoder.model_dump(), setup.seed, setup.kind
    data = loader.examples, loader.size, learner.dev_data, learner.labels
    return [settings, data, learner.curves.scores_dev, learner.curves.state_dict(), code.identity(learner.model)]


def _is_plain(learner: "Learner") -> bool:
    """Whether no plugin but the clock acts within the epochs."""
    return learner.is_usual and all(
        getattr(type(plugin), hook, None) in (None, getattr(SupervisedPlugin, hook))
        for plugin in learner.plugins[:-1]
        for hook in HOOKS_WITHIN_EPOCHS
    )


def _skip_epochs(learner: "Learner", epochs: int) -> None:
    """Count epochs of the first step that were trained elsewhere."""
    clock = learner.clock
    learner.epochs = clock.train_exp_epochs = epochs
    clock.train_iterations = clock.total_iterations = clock.train_exp_iterations = epochs * len(learner.dataloader)
    clock.train_epoch_iterations = 0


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
