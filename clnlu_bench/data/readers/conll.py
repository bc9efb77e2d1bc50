"""CoNLL columns: a word on each line, its tag last, and an empty line after each utterance."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from clnlu_bench.data import limits
from clnlu_bench.data.encodings import read_lines
from clnlu_bench.data.options import ReadOptions
from clnlu_bench.data.rows import Place, RawRow
from clnlu_bench.data.tags import is_tag
from clnlu_bench.errors import ClnluError

_FIELD = re.compile(r"#\s*(\w[\w.-]*)(?:\s*=|:\s)(.*)")  # as in `# intent = play_music`
_HEADER = re.compile(r"(token|word)s?\s(.*\s)?(tag|label|slot)s?", re.IGNORECASE)
_FIRST_BLOCKS = 500

Line = tuple[int, str, list[str]]  # its number, its text and its cells


class Block(NamedTuple):
    """An utterance's lines. Comments of the form `# name = value` above them are its other columns."""

    fields: dict[str, Any]
    lines: list[Line]


class Layout(NamedTuple):
    """What all utterances of a file have in common. One alone cannot tell: its first word may be `1`."""

    width: int
    is_numbered: bool
    ends_with_intent: bool

    @classmethod
    def of(cls, blocks: Sequence[Block]) -> "Layout":
        ends = [block.lines[-1][2] for block in blocks if len(block.lines) > 1]
        intents = [cells for cells in ends if not is_tag(cells[-1]) and (len(cells) == 1 or len(blocks) > 1)]
        has_tags = any(is_tag(block.lines[0][2][-1]) for block in blocks)
        # One plain word at the end of one utterance is more likely a word that lacks its tag.
        is_telling = len(intents) > 1 or any(not cells[0].isalpha() for cells in intents)
        ends_with_intent = has_tags and is_telling and 2 * len(intents) > len(blocks)
        tables = [[cells for *_, cells in block.lines[: -1 if ends_with_intent else None]] for block in blocks]
        widths = Counter(len(cells) for table in tables for cells in table if len(cells) > 1)
        width = max(sorted(widths), key=widths.__getitem__, default=2)
        return cls(width, width > 2 and 2 * sum(map(_counts_up, tables)) >= len(tables), ends_with_intent)

    def numbers(self, table: list[list[str]]) -> bool:
        """Whether an utterance's words are numbered. Files that were joined may differ in that."""
        if self.is_numbered:
            return all(cells[0][:1].isdecimal() for cells in table)
        return self.width > 2 and _counts_up(table) and len({cells[1] for cells in table if len(cells) > 2}) > 2


def _counts_up(table: list[list[str]]) -> bool:
    if not table or not table[0][0].isdecimal() or (len(table) == 1 and table[0][0] not in "01"):
        return False
    numbers = [int(cells[0]) for cells in table if cells[0].isdecimal() and len(cells[0]) < 10]
    return len(numbers) == len(table) and all(later == earlier + 1 for earlier, later in pairwise(numbers))


def looks_like_conll(lines: list[str]) -> bool:
    rows = [cells for line in lines if len(cells := line.split()) > 1 and not line.startswith("#")]
    return 2 * sum(is_tag(cells[-1]) for cells in rows) > len(rows)


def read_conll(path: Path, options: ReadOptions) -> Iterator[RawRow]:
    file, blocks = str(path), _blocks(path, options)
    first = list(islice(blocks, _FIRST_BLOCKS))
    layout = Layout.of(first)
    for fields, lines in chain(first, blocks):
        place, last = Place(file, lines[0][0]), lines[-1][2]
        if layout.ends_with_intent and (len(last) == 1 or not is_tag(last[-1])):
            fields["intent"] = lines.pop()[1]
        is_numbered = layout.numbers([cells for *_, cells in lines])
        words = [_word(file, line, layout.width, is_numbered) for line in lines]
        yield place, fields | {"tokens": words, "tags": [cells[-1] for *_, cells in lines]}


def _blocks(path: Path, options: ReadOptions) -> Iterator[Block]:
    block = Block({}, [])
    for number, written in enumerate(chain(read_lines(path, options.encoding), [""]), start=1):
        line = written.strip()
        cells = written.rstrip().lstrip("\t").split("\t") if "\t" in line else line.split()
        if " " in written:
            cells = list(map(str.strip, cells))
        if not line or line.startswith("-DOCSTART-"):
            if block.lines:
                yield block
            block = Block({}, [])
        elif line[0] == "#" and not block.lines and (field := _FIELD.fullmatch(line)):
            block.fields[field[1]] = field[2]
        elif (line[0] == "#" and not is_tag(cells[-1])) or (number == 1 and _HEADER.fullmatch(line)):
            continue
        elif len(block.lines) > limits.CHARACTERS:
            place = Place(str(path), block.lines[0][0])
            if not looks_like_conll([text for _, text, _ in block.lines]):
                raise ClnluError(f"{place}: the lines do not end in tags such as O or B-city, as CoNLL's do.")
            advice = "Put an empty line after each utterance."
            raise limits.over_limit(f"{place}: The utterance", limits.CHARACTERS, "words", advice)
        else:
            block.lines.append((number, written, cells))


def _word(file: str, line: Line, width: int, is_numbered: bool) -> str:
    """Empty for a word that is itself a space."""
    number, text, cells = line
    if len(cells) == width:
        return cells[is_numbered and width > 2]
    if len(cells) == 1 and not is_tag(cells[0]):
        raise ClnluError(f"{Place(file, number)} needs a word and its tag, but has only {cells[0]!r:.80}.")
    if len(cells) > width and "\t" not in text:
        raise ClnluError(
            f"{Place(file, number)} has more columns than the others. If its word holds a space, put tabs between "
            "the columns."
        )
    lacks_word = len(cells) == width - 1 and (text[0].isspace() or (is_numbered and "\t" not in text))
    return "" if lacks_word or len(cells) == 1 else cells[is_numbered and len(cells) > 2]
