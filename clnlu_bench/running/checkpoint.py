"""An experiment's checkpoint: its results so far, and its model file.

A strategy that a model file cannot hold whole is pickled instead. So a run opens only checkpoints that this user's
runs have signed.
"""

import hmac
import io
import logging
import os
import pickle
import secrets
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

import cloudpickle
import platformdirs
import torch
from filelock import FileLock

from clnlu_bench.errors import ClnluError
from clnlu_bench.files import atomic_file
from clnlu_bench.running.experiment import Experiment
from clnlu_bench.training.continual_model import ContinualModel
from clnlu_bench.training.footprint import digest, reachable
from clnlu_bench.training.model_file import ModelFile
from clnlu_bench.training.strategy_code import is_stock

KEY_BYTES = SIGNATURE_BYTES = 32

log = logging.getLogger(__name__)


@cache
def _key(folder: Path) -> bytes:
    """It is kept outside the cache, which users may share."""
    path = folder / "checkpoint.key"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "checkpoint.lock"):
            if not path.exists() or path.stat().st_size != KEY_BYTES:
                path.touch(mode=0o600)
                path.write_bytes(secrets.token_bytes(KEY_BYTES))
            return path.read_bytes()
    except OSError as error:
        log.warning(
            "Cannot keep %s (%s), so an interrupted cell will start over. Set CLNLU_STATE.", path, error.strerror
        )
        return secrets.token_bytes(KEY_BYTES)


def _signature(content: bytes) -> bytes:
    folder = Path(os.environ.get("CLNLU_STATE") or platformdirs.user_state_dir("clnlu-bench"))
    return hmac.digest(_key(folder), content, "sha256")


def pickled(value: object) -> bytes:
    buffer = io.BytesIO()
    torch.save(value, buffer, pickle_module=cloudpickle, pickle_protocol=pickle.HIGHEST_PROTOCOL)
    return buffer.getvalue()


def snapshot(experiment: Experiment) -> bytes:
    """Raises an error that names what keeps the experiment out of a checkpoint."""
    model, learner = experiment.model, experiment.model.learner
    if outside := model.imported.global_state.changed():
        raise ClnluError(f"`{min(outside)}` is kept outside the strategy's object")
    file = model.to_file()
    try:
        saved = file if _holds_all(file, model) else (learner, model.manifest)
        return pickled((saved, experiment.results, experiment.costs))
    except Exception as error:  # pickle has no error of its own for this
        own = {f"`self.{name}`": value for name, value in vars(learner.strategy).items() if value is not learner}
        others = {f"`learner.{name}`": value for name, value in vars(learner).items()}
        name = next((name for name, value in (own | others).items() if not _pickles(value)), "The learner")
        raise ClnluError(f"{name} cannot be pickled") from error


def resume(experiment: Experiment, content: bytes) -> None:
    """Bring a new experiment to where the snapshot was taken."""
    saved, experiment.results, experiment.costs = torch.load(io.BytesIO(content), weights_only=False)
    if isinstance(saved, ModelFile):
        experiment.model.restore(saved)
    else:
        experiment.model.learner, experiment.model.manifest = saved
    experiment.reread_past()


def _holds_all(file: ModelFile, model: ContinualModel) -> bool:
    """Tests show it for the built-in strategies. Any other may keep state in its layers, or reshape them in a hook."""
    learner = model.learner
    if file.manifest.left_out or model.imported.source.is_built_in:
        return not file.manifest.left_out
    with suppress(Exception):
        memory = [
            each.untyped_storage().data_ptr() for each in reachable(learner) if torch.is_tensor(each) and each.numel()
        ]
        has_views, has_own_layers = len(set(memory)) < len(memory), not all(map(is_stock, learner.model.modules()))
        if has_views or has_own_layers or learner.stages.code.has_altered(learner.model, learner):
            return False
        copy = ContinualModel(model.imported, model.manifest.model_copy(), learner.stages)
        copy.restore(file)
        return digest(copy.learner) == digest(learner)
    return False


def _pickles(value: object) -> bool:
    try:
        pickled(value)
    except Exception:  # pickle has no error of its own for this
        return False
    return True


def write(path: Path, conditions: object, content: bytes) -> None:
    stated = sha256(repr(conditions).encode()).digest() + content
    with atomic_file(path) as file:
        file.write(stated)
        file.write(_signature(stated))


def read(path: Path, conditions: object) -> bytes | None:
    """One record must not mix the rounding and the times of two set-ups, so the `conditions` must be the same."""
    if not path.exists():
        return None
    signed, expected = path.read_bytes(), sha256(repr(conditions).encode()).digest()
    if not hmac.compare_digest(_signature(signed[:-SIGNATURE_BYTES]), signed[-SIGNATURE_BYTES:]):
        log.warning("%s is damaged or is not from a run of yours, so its work is done again.", path)
    elif not signed.startswith(expected):
        log.warning("%s was made with other rows, --jobs or hardware, so its cell starts over.", path)
    else:
        return signed[len(expected) : -SIGNATURE_BYTES]
    return None
