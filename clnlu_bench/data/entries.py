"""Makes an utterance of each row, whatever format it came from."""

import ast
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from clnlu_bench.data import limits
from clnlu_bench.data.columns import SPLITS, Columns, find_columns
from clnlu_bench.data.options import ReadOptions
from clnlu_bench.data.rows import Place, Row, UnusableRow, tidy
from clnlu_bench.data.spans import tag_spans
from clnlu_bench.data.tags import Habit, slots_in, to_iob2
from clnlu_bench.data.tokens import tokenize
from clnlu_bench.data.utterance import Utterance
from clnlu_bench.errors import ClnluError


class Entry(NamedTuple):
    """An utterance with what its file says about it. `group` is its value in the `stream_by` column."""

    place: Place
    utterance: Utterance
    split: str | None
    group: str | None
    columns: tuple[str, ...]
    habits: tuple[Habit, ...] = ()
    cut_span: str | None = None

    def text_key(self) -> str:
        """What repeats of a text have in common."""
        return self.utterance.text.casefold()


class Unusable(NamedTuple):
    place: Place
    reason: str


def entries_of(rows: Iterable[Row], options: ReadOptions, split: str | None) -> Iterator[Entry | Unusable]:
    """`split` is that of the rows which state none."""
    known_columns: dict[tuple[str, ...], Columns] = {}
    for place, row in rows:
        try:
            if (names := tuple(row)) not in known_columns:
                known_columns[names] = find_columns(names, options)
            yield _entry(place, row, known_columns[names], split)
        except UnusableRow as error:
            yield Unusable(place, str(error))
        except ClnluError as error:
            raise ClnluError(f"{place}: {error}") from error


def within_limits(entries: Iterable[Entry | Unusable]) -> Iterator[Entry | Unusable]:
    intents: set[str | None] = set()
    tags: set[str] = set()
    for count, entry in enumerate(entries, start=1):
        if count > limits.UTTERANCES:
            raise limits.over_limit(f"{entry.place}: The data", limits.UTTERANCES, "utterances")
        if isinstance(entry, Entry):
            intents.add(entry.utterance.intent)
            tags.update(entry.utterance.tags or ())
            if len(intents) > limits.LABELS or (len(tags) > limits.LABELS < len(slots_in(tags))):
                advice = "Check --intent-column and --slots-column."
                raise limits.over_limit(f"{entry.place}: The data", limits.LABELS, "different labels", advice)
        yield entry


def _entry(place: Place, row: Mapping[str, Any], columns: Columns, split: str | None) -> Entry:
    written, words, intent, slots, stated, group = [None if name is None else row[name] for name in columns[:-1]]
    if isinstance(intent, list | dict):
        raise UnusableRow(f"{columns.intent!r} is not one intent. If it holds slots, pass --slots-column")
    if isinstance(written, list):
        written, words = None, written
    tokens = tuple(map(tidy, _listed(words) or ())) or None
    text = _text(written, tokens, row)
    tags: tuple[str, ...] | None = None
    habits: tuple[Habit, ...] = ()
    cut = None
    if (marks := _listed(slots)) and not isinstance(marks[0], dict | list | tuple):
        tags, habits = to_iob2(map(str, marks))
        tokens = _words_for(tags, text, tokens)
    elif marks is not None:
        tokens, tags, cut = tag_spans(written if isinstance(written, str) else text, marks)
    utterance = Utterance(text, tidy(intent) or None, tokens, tags)
    if utterance.intent is None and tags is None and (columns.slots is None or tokens):
        raise UnusableRow(f"it has no label. Its columns are {', '.join(row)}; see --intent-column")
    if stated is not None and (name := tidy(stated).casefold()):
        if name not in SPLITS:
            raise UnusableRow(f"{stated!r} in column {columns.split!r} is not train, dev or test")
        split = SPLITS[name]
    return Entry(place, utterance, split, columns.group and tidy(group), columns.names, habits, cut)


def _text(written: object, tokens: tuple[str, ...] | None, row: Mapping[str, Any]) -> str:
    if isinstance(written, dict):
        raise UnusableRow("its text is an object. Name another --text-column")
    text = tidy(written) or " ".join(tokens or ())
    if len(text) > limits.CHARACTERS:
        raise limits.over_limit("The utterance", limits.CHARACTERS, "characters")
    if not text:
        raise UnusableRow(f"it has no text. Its columns are {', '.join(row)}; see --text-column")
    if tokens and not all(tokens):
        raise UnusableRow("one of its tokens is blank")
    return text


def _listed(value: Any) -> list[Any] | None:
    """A list, or a cell that spells one: in JSON, as Python prints it, or with spaces between."""
    if value is None or isinstance(value, list):
        return value
    if not isinstance(value, str):
        raise UnusableRow(f"{value!r:.80} is not a list of words, tags or spans")
    if (cell := value.strip()).startswith("[") and cell.endswith("]"):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                return list(parse(cell))
    return cell.split() or None


def _words_for(tags: tuple[str, ...], text: str, tokens: tuple[str, ...] | None) -> tuple[str, ...]:
    """The given tokens; or else the text cut at spaces, into words, or into characters, as its tags fit."""
    words = tokens or tuple(text.split())
    if len(words) == len(tags):
        return words
    for other in () if tokens else (tokenize(text), [] if text.isascii() else "".join(words)):
        if len(other) == len(tags):
            return tuple(other)
    raise UnusableRow(f"it has {len(words)} words but {len(tags)} tags")
