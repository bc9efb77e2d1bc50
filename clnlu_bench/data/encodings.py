"""Turns a file into lines of text."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from clnlu_bench.errors import ClnluError

_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
# One Windows code page for each script: a few short lines cannot tell two of one script apart.
_CODE_PAGES = ["cp1252", "cp1251", "cp1253", "cp1256", "gb18030", "cp950", "cp932", "cp949"]
# Half of an emoji, as Java and MySQL write it into UTF-8. `tidy` joins the halves.
_SURROGATE = re.compile(rb"\xed[\xa0-\xbf][\x80-\xbf]")

log = logging.getLogger(__name__)


def detect_encoding(path: Path) -> str:
    import chardet

    with path.open("rb") as file:  # chardet weighs the start of its input, where plain ASCII would tell it nothing
        telling = _SURROGATE.sub("\ufffd".encode(), b"".join(each for each in file if not each.isascii() or 0 in each))
    found = chardet.detect(
        telling, max_bytes=len(telling) + 1, include_encodings=_UNICODE + _CODE_PAGES, compat_names=False
    )
    if not found["encoding"] or (found["encoding"] not in _UNICODE and _is_mostly_utf8(telling)):
        raise ClnluError(f"{path} is not text in one usual encoding. Save it as UTF-8, or name its --encoding.")
    if found["encoding"] not in _UNICODE:
        log.warning("Reading %s as %s. If that is wrong, name its --encoding.", path, found["encoding"])
    return "utf-8" if found["encoding"] == "ascii" else found["encoding"]


def _is_mostly_utf8(content: bytes) -> bool:
    """A stray byte would have every other accent of such a file misread."""
    others = re.sub(r"[\0-\x7f]+", "", content.decode(errors="replace"))
    return 2 * others.count("\ufffd") < len(others)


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
