"""Turns a file into lines of text."""

from collections.abc import Iterator
from pathlib import Path

from clnlu_bench.errors import ClnluError

# Unicode and the Windows code pages. Among all that it knows, the library often picks an obscure one.
_USUAL_ENCODINGS = [
    "utf_8",
    "utf_16",
    "utf_16_le",
    "utf_16_be",
    "utf_32",
    "gb18030",
    "cp950",
    "cp932",
    "cp949",
]
_USUAL_ENCODINGS += ["cp874", *(f"cp{page}" for page in range(1250, 1259))]


def detect_encoding(path: Path) -> str:
    from charset_normalizer import from_path

    match = from_path(path, cp_isolation=_USUAL_ENCODINGS, preemptive_behaviour=False).best()
    if match is None:
        raise ClnluError(f"{path} is not text in any usual encoding. If it is text, name its --encoding.")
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
