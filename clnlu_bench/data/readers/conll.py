"""CoNLL columns: a word on each line, its tag last, and an empty line after each utterance."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from clnlu_bench.data import limits
from clnlu_bench.data.decoding import read_lines
from clnlu_bench.data.options import ReadOptions
from clnlu_bench.data.rows import Place, Row
from clnlu_bench.data.tags import is_tag
from clnlu_bench.errors import ClnluError

_FIELD = re.compile(r"#\s*(\w[\w.-]*)(?:\s*=|:\s)(.*)")  # as in `# intent = play_music`
_HEADER = re.compile(r"(token|word)s?\s(.*\s)?(tag|label|slot)s?", re.IGNORECASE)


def looks_like_conll(lines: list[str]) -> bool:
    rows = [line.split() for line in lines if line.strip() and not line.startswith("#")]
    return 2 * sum(len(cells) > 1 and is_tag(cells[-1]) for cells in rows) > len(rows)


def read_conll(path: Path, options: ReadOptions) -> Iterator[Row]:
    """Comments of the form `# name = value` above an utterance are its other columns."""
    fields: dict[str, Any] = {}
    words: list[list[str]] = []
    file, start = str(path), 0
    for number, line in enumerate(map(str.strip, chain(read_lines(path, options.encoding), [""])), start=1):
        cells = line.split("\t") if "\t" in line else line.split()
        if not line or line.startswith("-DOCSTART-"):
            if words:
                yield Place(file, start), _row(fields, words)
            fields, words = {}, []
        elif line[0] == "#" and not words and (field := _FIELD.fullmatch(line)):
            fields[field[1]] = field[2]
        elif (line[0] == "#" and not is_tag(cells[-1].strip())) or (number == 1 and _HEADER.fullmatch(line)):
            continue
        elif len(cells) < 2:
            raise ClnluError(f"{Place(file, number)} needs a word and its tag, but has only {line!r:.80}.")
        elif len(words) > limits.CHARACTERS:
            advice = "Put an empty line after each utterance."
            raise limits.over_limit(f"{Place(file, start)}: The utterance", limits.CHARACTERS, "words", advice)
        else:
            start = start if words else number
            words.append(cells)


def _row(fields: dict[str, Any], words: list[list[str]]) -> dict[str, Any]:
    is_numbered = all(len(cells) > 2 and cells[0] == str(count) for count, cells in enumerate(words, start=1))
    return fields | {
        "tokens": [cells[is_numbered] for cells in words],
        "tags": [cells[-1] for cells in words],
    }
