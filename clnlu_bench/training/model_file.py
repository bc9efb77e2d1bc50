"""A model file: safetensors, whose metadata says how to build what its tensors fill. It never holds a pickle."""

import json
from collections.abc import Container
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
import torch
import xxhash
from torch import Tensor

from clnlu_bench.errors import ClnluError
from clnlu_bench.models.growing import load_grown
from clnlu_bench.training.footprint import reachable
from clnlu_bench.training.learner import Learner
from clnlu_bench.training.manifest import METADATA_KEY, Manifest
from clnlu_bench.training.plain_state import NotPlain, described, rebuilt

# The state is a tensor of JSON under this name, and its own tensors are numbered after it.
STATE = "(state)"
# What the manifest builds is no part of the state.
BUILT = {
    "self": {"settings"},
    "learner": {
        "model",
        "strategy",
        "setup",
        "stages",
        "curves",
        "plugins",
        "clock",
        "device",
        "evaluator",
        "_criterion",
    },
}


class ModelFile(NamedTuple):
    manifest: Manifest
    tensors: dict[str, Tensor]

    @classmethod
    def of(cls, learner: Learner, manifest: Manifest) -> "ModelFile":
        """The network, and every plain attribute of the strategy, its plugins and the learner."""
        held, in_network = list[Tensor](), set(map(id, learner.model.buffers()))
        state, left_out = [], list(manifest.left_out)
        for owner, attributes in _attributes(learner).items() if manifest.strategy else ():
            for name in (each for each in attributes if each not in BUILT.get(owner, ())):
                try:
                    if in_network & set(map(id, reachable(attributes[name]))):  # a copy would lose the tie
                        raise NotPlain
                    state.append([owner, name, described(attributes[name], held, learner.device)])
                except (NotPlain, RecursionError):
                    left_out.append(f"{owner}.{name}")
        frozen = [name for name, each in learner.model.named_parameters() if not each.requires_grad]
        stated = {"steps": learner.steps_done, "labels": learner.labels, "tasks": learner.tasks, "frozen": frozen}
        tensors = learner.model.state_dict() | {f"{STATE}{number}": each for number, each in enumerate(held)}
        tensors[STATE] = torch.frombuffer(bytearray(json.dumps(state).encode()), dtype=torch.uint8)
        copies = {name: each.contiguous().to("cpu", copy=True) for name, each in tensors.items()}
        return cls(manifest.model_copy(update=stated | {"left_out": left_out}), copies)

    def to_bytes(self) -> bytes:
        manifest = self.manifest.model_copy(update={"checksum": _checksum(self.tensors)})
        return safetensors.torch.save(self.tensors, {METADATA_KEY: manifest.model_dump_json()})

    @classmethod
    def read(cls, path: Path) -> "ModelFile":
        manifest, tensors = Manifest.read(path), safetensors.torch.load_file(path)
        if manifest.checksum and manifest.checksum != _checksum(tensors):
            raise ClnluError(f"{path} is damaged: its checksum does not match.")
        return cls(manifest, tensors)

    def migrated(self, declared: Container[str]) -> "ModelFile":
        """In format 1, IOB decoding may be a setting that the strategy no longer has, and part of its network."""
        settings, setup = dict(self.manifest.strategy_settings), self.manifest.setup
        if self.manifest.format_version > 1 or "iob" not in settings or "iob" in declared:
            return self
        decoding = "iob" if settings.pop("iob") and setup.problem.per_word else "greedy"
        changes = {"strategy_settings": settings, "setup": setup.model_copy(update={"decoding": decoding})}
        manifest = self.manifest.model_copy(update=changes)
        return ModelFile(manifest, {name: each for name, each in self.tensors.items() if name != "head.allowed"})

    def fill(self, learner: Learner) -> None:
        """Bring a new learner to where the saved one was. `expand` is replayed, to give the network its parts."""
        manifest, tensors = self
        for learner.steps_done in range(1, manifest.steps):
            learner.strategy.expand(learner)
            learner.model.to(learner.device)
        load_grown(learner.model, {name: each for name, each in tensors.items() if not name.startswith(STATE)})
        learner.model.to(learner.device).eval()
        learner.steps_done, learner.labels, learner.tasks = manifest.steps, manifest.labels, manifest.tasks
        if STATE in tensors:
            for name, parameter in learner.model.named_parameters():
                parameter.requires_grad_(name not in manifest.frozen)
            held = [tensors[f"{STATE}{number}"] for number in range(sum(STATE in name for name in tensors) - 1)]
            for owner, name, description in json.loads(tensors[STATE].numpy().tobytes()):
                _attributes(learner)[owner][name] = rebuilt(description, held, learner.device)


def _checksum(tensors: dict[str, Tensor]) -> str:
    """It is part of the format, so it must never change."""
    hasher = xxhash.xxh3_128()
    for name in sorted(tensors):
        hasher.update(tensors[name].flatten().view(torch.uint8).numpy().data)
    return hasher.hexdigest()


def _attributes(learner: Learner) -> dict[str, Any]:
    """By the name under which a strategy's author knows their owner."""
    plugins = {f"plugins()[{number}]": vars(each) for number, each in enumerate(learner.plugins[1:-1])}
    return {"self": vars(learner.strategy), **plugins, "learner": vars(learner), "learner.clock": vars(learner.clock)}
