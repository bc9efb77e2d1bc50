"""Pinned files of public data sets: read from `CLNLU_DATA`, or downloaded once into the cache."""

import hashlib
import logging
import os
from dataclasses import dataclass
from pathlib import Path

from clnlu_bench.errors import ClnluError
from clnlu_bench.files import cache_folder


@dataclass(frozen=True)
class Source:
    """One file. `path` is where it lies under `CLNLU_DATA`; `licence` and `citation` are its data set's."""

    path: str
    address: str
    sha256: str
    licence: str = ""
    citation: str = ""

    def fetch(self) -> Path:
        """The file, with its checksum checked. Nothing is ever written under `CLNLU_DATA`."""
        folder = os.environ.get("CLNLU_DATA")
        provided = Path(folder).expanduser() / self.path if folder else None
        if provided and provided.is_file():
            if not self._is_intact(provided):
                raise self._failure("is damaged: its checksum differs", provided)
            return provided
        cached = cache_folder() / "data" / self.path
        if not (cached.is_file() and self._is_intact(cached)):
            self._download(cached, put_at=provided or cached)
        return cached

    def _is_intact(self, path: Path) -> bool:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256

    def _download(self, target: Path, put_at: Path) -> None:
        import pooch

        state = "is damaged" if target.exists() else "is missing"
        pooch.get_logger().setLevel(logging.WARNING)
        try:
            # pooch downloads under another name and then renames, so workers may race for a file.
            target.parent.mkdir(parents=True, exist_ok=True)
            pooch.retrieve(self.address, f"sha256:{self.sha256}", fname=target.name, path=target.parent)
        except OSError as error:  # also the base class of requests' errors
            response = getattr(error, "response", None)
            reason = error.strerror or type(error).__name__
            reason = reason if response is None else f"HTTP {response.status_code}"
            raise self._failure(f"{state} and cannot be downloaded ({reason})", put_at) from error
        except ValueError as error:
            raise self._failure(f"{state} and its download has the wrong checksum", put_at) from error

    def _failure(self, problem: str, put_at: Path) -> ClnluError:
        return ClnluError(
            f"The data file {self.path} {problem}. Get it from {self.address} (sha256 {self.sha256}) "
            f"and put it at {put_at}. CLNLU_DATA may name a folder that holds the data sets."
        )
