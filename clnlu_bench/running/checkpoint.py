"""A job's checkpoint. It is a pickle, and so is signed: a run opens only those that this user's runs wrote."""

import hmac
import io
import logging
import os
import pickle
import secrets
from functools import cache
from pathlib import Path
from typing import Any

import cloudpickle
import platformdirs
import torch
from filelock import FileLock

from clnlu_bench.files import atomic_file
from clnlu_bench.training.learner import Learner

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


def unpickled(content: bytes) -> Any:
    return torch.load(io.BytesIO(content), weights_only=False)


def unpicklable(learner: Learner) -> str | None:
    """The attribute that keeps a learner out of a checkpoint, if one does."""
    if _pickles(learner):
        return None
    own = {f"`self.{name}`": value for name, value in vars(learner.strategy).items() if value is not learner}
    others = {f"`learner.{name}`": value for name, value in vars(learner).items()}
    return next((name for name, value in (own | others).items() if not _pickles(value)), "The learner")


def _pickles(value: object) -> bool:
    try:
        pickled(value)
    except Exception:  # pickle has no error of its own for this
        return False
    return True


def write(path: Path, content: bytes) -> None:
    with atomic_file(path) as file:
        file.write(content)
        file.write(_signature(content))


def read(path: Path) -> Any:
    """What was written, or None."""
    if not path.exists():
        return None
    signed = path.read_bytes()
    content = signed[:-SIGNATURE_BYTES]
    if not hmac.compare_digest(_signature(content), signed[-SIGNATURE_BYTES:]):
        log.warning("%s is damaged or is not from a run of yours, so its work is done again.", path)
        return None
    try:
        return unpickled(content)
    except Exception as error:  # a strategy's objects can fail in any way
        log.warning("%s cannot be restored (%r), so its work is done again.", path, error)
        return None
