"""JSON Lines, and JSON documents with lists of utterances at any depth, as Snips and Rasa write them."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from clnlu_bench.data.columns import SPLITS
from clnlu_bench.data.decoding import read_lines
from clnlu_bench.data.options import ReadOptions
from clnlu_bench.data.readers.snips import snips_row
from clnlu_bench.data.rows import Place, Row
from clnlu_bench.errors import ClnluError

# What Snips and Rasa keep beside their utterances.
_OTHER_SECTIONS = {"entities", "entity_synonyms", "regex_features", "lookup_tables"}
_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder()

Item = tuple[int, tuple[str, ...], Any]  # the line, the keys that lead to it, the value


def read_json(path: Path, options: ReadOptions) -> Iterator[Row]:
    """The content tells lines from a document, since people give both the suffix `.json`."""
    lines = read_lines(path, options.encoding)
    top = list(islice(lines, 100))
    filled = [line.strip() for line in top if not line.isspace()]
    is_lines = len(filled) > 1 or path.suffix.lower() != ".json"
    is_lines = is_lines and all(line[0] == "{" and line[-1] in "}," for line in filled[:1])
    is_lines = is_lines and all(line[0] == "{" for line in filled[1:2])
    file, content = str(path), chain(top, lines)
    try:
        for line, keys, value in _lines(file, content) if is_lines else _Document("".join(content)).items():
            yield Place(file, line), _row(Place(file, line), keys, value)
    except json.JSONDecodeError as error:
        raise _not_json(Place(file, error.lineno), error) from error
    except (RecursionError, ValueError) as error:
        raise ClnluError(f"{path} is nested too deeply, or holds a number too long, to be read.") from error


def _lines(file: str, lines: Iterator[str]) -> Iterator[Item]:
    for number, line in enumerate(lines, start=1):
        try:
            if not line.isspace():
                yield number, (), json.loads(line.rstrip())
        except json.JSONDecodeError as error:
            raise _not_json(Place(file, number), error) from error


def _not_json(place: Place, error: json.JSONDecodeError) -> ClnluError:
    found = error.doc[error.pos : error.pos + 30].partition("\n")[0]
    return ClnluError(f"{place} is not valid JSON at column {error.colno} ({found!r}): {error.msg}.")


def _row(place: Place, keys: tuple[str, ...], value: Any) -> dict[str, Any]:
    match value:
        case {"data": list(chunks)}:
            row = snips_row(place, keys, chunks)
        case dict():
            row = value
        case [str(text), dict(annotations)]:  # as spaCy's examples are written
            row = {"text": text, **annotations}
        case [str(text), str(intent)]:
            row = {"text": text, "intent": intent}
        case _:
            raise ClnluError(f"{place}: {value!r:.80} is not an object with a text and its labels.")
    # A key such as `test` or `oos_test` gives its list a split.
    split = keys and SPLITS.get(keys[0].casefold().rpartition("_")[2])
    return {"split": split, **row} if split else row


class _Document:
    """Walks a document item by item, which gives each its line and never holds them all."""

    def __init__(self, text: str) -> None:
        self.text, self.position = text, 0
        self.line, self.counted = 1, 0

    def items(self) -> Iterator[Item]:
        if self._peek():
            yield from self._items_under(())
        if self._peek():
            raise json.JSONDecodeError("Extra data", self.text, self.position)

    def _items_under(self, keys: tuple[str, ...]) -> Iterator[Item]:
        opening = self._peek()
        if opening not in ("[", "{") or _OTHER_SECTIONS.intersection(keys):
            self._value()
            return
        closing = "]" if opening == "[" else "}"
        self._take(opening)
        while self._peek() != closing:
            if opening == "[":
                self.line += self.text.count("\n", self.counted, self.position)
                self.counted = self.position
                yield self.line, keys, self._value()
            else:
                key = str(self._value())
                self._take(":")
                yield from self._items_under((*keys, key))
            if self._peek() != closing:
                self._take(",")
        self._take(closing)

    def _peek(self) -> str:
        if space := _SPACE.match(self.text, self.position):
            self.position = space.end()
        return self.text[self.position : self.position + 1]

    def _take(self, mark: str) -> None:
        if self._peek() != mark:
            raise json.JSONDecodeError(f"Expecting {mark!r}", self.text, self.position)
        self.position += 1

    def _value(self) -> Any:
        value, self.position = _DECODER.raw_decode(self.text, self.position)
        return value
