"""What every reader yields: rows of named values, each with the place it came from."""

import unicodedata
from collections.abc import Mapping
from typing import Any, NamedTuple

from clnlu_bench.errors import ClnluError


class Place(NamedTuple):
    """`line` counts from 1. In a workbook or in data held in memory, it is the row."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}"


RawRow = tuple[Place, Mapping[str, Any]]


class UnusableRow(Exception):
    """A row that cannot be made into a labelled utterance. The rest of its file may be sound."""


class NotAnExample(Exception):
    """A row that its labelling tool marks as no example. The message completes "rows ..."."""


class NoUtterances(ClnluError):
    """A file that holds something else. In a folder, it is left out and named."""


def tidy(value: object) -> str:
    """A cell as text: spaces single, accents composed, and 7.0 as 7. A missing value is empty."""
    if not isinstance(value, str):
        if value is None or value != value:  # NaN differs from itself
            return ""
        value = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    if not value.isascii():
        # The way through UTF-16 joins an emoji that was stored as two surrogates.
        joined = value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        value = unicodedata.normalize("NFC", joined)
    return " ".join(value.replace("\0", " ").split())
