"""Turns a file into lines of text."""

import logging
from collections.abc import Iterator
from pathlib import Path

from clnlu_bench.errors import ClnluError

# Unicode, and one Windows code page for each script. Given more, the library takes French for Polish.
_UNICODE = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_CODE_PAGES = ["cp1252", "cp1251", "cp1253", "cp1256", "gb18030", "cp950", "cp932", "cp949"]

log = logging.getLogger(__name__)


def detect_encoding(path: Path) -> str:
    from charset_normalizer import from_path

    matches = from_path(path, cp_isolation=_UNICODE + _CODE_PAGES, threshold=10, preemptive_behaviour=False)
    # The library ranks by how natural a text looks, which lets a code page beat valid UTF-8 with emoji.
    match = max(matches, key=lambda each: each.encoding == "utf_8" and each.multi_byte_usage > 0, default=None)
    if match is None:
        raise ClnluError(f"{path} is not text in any usual encoding. If it is text, name its --encoding.")
    if match.encoding in _CODE_PAGES:
        log.warning("Reading %s as %s. If that is wrong, name its --encoding.", path, match.encoding)
    return match.encoding


def read_lines(path: Path, encoding: str | None) -> Iterator[str]:
    """The lines of a file, without a byte-order mark and with every kind of line end as `\\n`."""
    encoding = encoding or detect_encoding(path)
    try:
        with path.open(encoding=encoding, errors="surrogatepass") as file:
            for line in file:
                yield line.removeprefix("\ufeff")
    except LookupError as error:
        raise ClnluError(f"Unknown --encoding {encoding!r}. Try utf-8, utf-16, cp1252 or gb18030.") from error
    except UnicodeError as error:
        raise ClnluError(f"{path} is not text in {encoding}. Name the right --encoding.") from error
