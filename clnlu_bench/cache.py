"""The cache of shared stages, and the sealed files that it is made of."""

import logging
import os
from contextlib import suppress
from pathlib import Path

import xxhash

from clnlu_bench.errors import ClnluError
from clnlu_bench.files import atomic_file, cache_folder, remove_abandoned

SEAL_BYTES = 16
DEFAULT_LIMIT_GB = 10
CHECKPOINT_SECONDS = float(os.environ.get("CLNLU_CHECKPOINT_SECONDS", "20"))

log = logging.getLogger(__name__)


def write_sealed(path: Path, content: bytes) -> None:
    with atomic_file(path) as file:
        file.write(content)
        file.write(xxhash.xxh3_128_digest(content))


def read_sealed(path: Path) -> bytes | None:
    """The content, or None if the file is missing or is not what was written."""
    try:
        sealed = path.read_bytes()
    except FileNotFoundError:
        return None
    content = sealed[:-SEAL_BYTES]
    if xxhash.xxh3_128_digest(content) != sealed[-SEAL_BYTES:]:
        log.warning("%s is damaged (its checksum does not match), so its work is done again.", path)
        return None
    return content


def stage_folder() -> Path:
    return cache_folder() / "stages"


def _entries() -> list[tuple[Path, os.stat_result]]:
    """The stages, most recently used first."""
    entries = []
    for path in stage_folder().glob("*.stage"):
        with suppress(FileNotFoundError):  # another run may be trimming too
            entries.append((path, path.stat()))
    return sorted(entries, key=lambda entry: -entry[1].st_mtime)


def limit_bytes() -> int:
    limit = os.environ.get("CLNLU_CACHE_GB") or DEFAULT_LIMIT_GB
    try:
        return int(float(limit) * 1e9)
    except ValueError as error:
        raise ClnluError(f"CLNLU_CACHE_GB must be a number, not {limit!r}.") from error


def trim(limit: int) -> None:
    """Delete the least recently used stages until the rest fit."""
    remove_abandoned(stage_folder())
    used = 0
    for path, stat in _entries():
        used += stat.st_size
        if used > limit:
            path.unlink(missing_ok=True)


def cache_info() -> dict[str, str | int]:
    """Where the cache is, and how many stages and bytes it holds of its limit."""
    sizes = [stat.st_size for _, stat in _entries()]
    return {"folder": str(cache_folder()), "stages": len(sizes), "bytes": sum(sizes), "limit": limit_bytes()}


def clear_cache() -> None:
    """Delete all shared stages. Records and downloaded data sets stay."""
    trim(-1)
