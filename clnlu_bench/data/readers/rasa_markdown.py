"""The NLU training data of Rasa 1, in Markdown."""

import re
from collections.abc import Iterator
from pathlib import Path

from clnlu_bench.data.encodings import read_lines
from clnlu_bench.data.options import ReadOptions
from clnlu_bench.data.readers.rasa import example_row
from clnlu_bench.data.rows import Place, RawRow
from clnlu_bench.errors import ClnluError

_COMMENT = re.compile(r"<!--.*?(-->|\Z)", re.DOTALL)
_INTENT = re.compile(r"##\s*intent\s*:(.*)")


def read_rasa_markdown(path: Path, options: ReadOptions) -> Iterator[RawRow]:
    """Synonyms, lookup tables, stories and prose stand under other headings."""
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), "".join(read_lines(path, options.encoding)))
    intent = None
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        place = Place(str(path), number)
        if line.startswith("##"):
            intent = _INTENT.fullmatch(line)
        elif intent and line and not line.startswith("#"):
            if line[0] not in "-*+":
                raise ClnluError(f"{place}: an example must start with `- `.")
            yield place, {"intent": intent[1]} | example_row(place, line[1:])
