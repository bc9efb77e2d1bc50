"""Where files are kept, and how they are written so that a crash leaves no half of one."""

import os
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO

import platformdirs

from clnlu_bench.errors import ClnluError

ABANDONED_SECONDS = 600


def cache_folder() -> Path:
    return Path(os.environ.get("CLNLU_CACHE") or platformdirs.user_cache_dir("clnlu-bench")).absolute()


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is whole."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise ClnluError(f"Cannot write {path}: {error.strerror}.") from error


def remove_abandoned(folder: Path) -> None:
    """Delete the partial files of writers that were killed. One that is still being written is recent."""
    for path in folder.glob(".*.partial"):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > ABANDONED_SECONDS:
                path.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as file:
        file.write(text.encode())


def file_name(name: str) -> str:
    """A safe file name for any text. Different texts get different names, even where case is ignored."""
    plain = re.sub(r"[^a-z0-9_-]+", "_", name.lower())[:60]
    return name if plain == name and name else f"{plain}-{sha256(name.encode()).hexdigest()[:8]}"
