"""Makes an utterance of each row, whatever format it came from."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any, NamedTuple

from clnlu_bench.data import limits
from clnlu_bench.data.columns import SPLITS, Columns, check_chosen, find_columns
from clnlu_bench.data.contents import settled
from clnlu_bench.data.labels import listed, names_in
from clnlu_bench.data.options import ReadOptions
from clnlu_bench.data.rows import NotAnExample, Place, RawRow, UnusableRow, tidy
from clnlu_bench.data.spans import tag_spans
from clnlu_bench.data.tags import Habit, slots_in, to_iob2
from clnlu_bench.data.tools import in_usual_columns
from clnlu_bench.data.utterance import Utterance
from clnlu_bench.data.words import tokenize
from clnlu_bench.errors import ClnluError

_FIRST_ROWS = 1000

log = logging.getLogger(__name__)


class ParsedRow(NamedTuple):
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


def parse_rows(rows: Iterable[RawRow], options: ReadOptions, split: str | None) -> Iterator[ParsedRow | Unusable]:
    """`split` is that of the rows which state none."""
    converted = _converted(rows, options)
    first = list(islice(converted, _FIRST_ROWS))
    if not first:
        return
    file, sample = first[0][0].file, [row for _, row in first if isinstance(row, Mapping)]
    if sample and len(first) < _FIRST_ROWS:
        check_chosen(dict.fromkeys(name for row in sample for name in row), options, file)
    chosen = settled(options, sample, file)
    known_columns: dict[tuple[str, ...], Columns] = {}
    for place, row in chain(first, converted):
        try:
            if isinstance(row, UnusableRow):
                raise row
            if (names := tuple(row)) not in known_columns:
                known_columns[names] = find_columns(names, chosen)
            yield _parsed(place, row, known_columns[names], split, options)
        except UnusableRow as error:
            yield Unusable(place, str(error))
        except ClnluError as error:
            raise ClnluError(f"{place}: {error}") from error
    if known_columns:
        check_chosen(dict.fromkeys(chain.from_iterable(known_columns)), options, file)


def _converted(rows: Iterable[RawRow], options: ReadOptions) -> Iterator[tuple[Place, Mapping[str, Any] | UnusableRow]]:
    left_out = Counter[tuple[str, str]]()
    for place, row in rows:
        try:
            yield place, in_usual_columns(row, options)
        except UnusableRow as error:
            yield place, error
        except NotAnExample as reason:
            left_out[place.file, str(reason)] += 1
    for (file, why), count in left_out.items():
        log.warning("Left out of %s: %d row%s %s.", file, count, "s" * (count > 1), why)


def within_limits(parsed_rows: Iterable[ParsedRow | Unusable]) -> Iterator[ParsedRow | Unusable]:
    intents: set[str | None] = set()
    tags: set[str] = set()
    for count, parsed in enumerate(parsed_rows, start=1):
        if count > limits.UTTERANCES:
            raise limits.over_limit(f"{parsed.place}: The data", limits.UTTERANCES, "utterances")
        if isinstance(parsed, ParsedRow):
            intents.add(parsed.utterance.intent)
            tags.update(parsed.utterance.tags or ())
            if len(intents) > limits.LABELS or (len(tags) > limits.LABELS < len(slots_in(tags))):
                advice = "Check --intent-column and --slots-column."
                raise limits.over_limit(f"{parsed.place}: The data", limits.LABELS, "different labels", advice)
        yield parsed


def _parsed(
    place: Place, row: Mapping[str, Any], columns: Columns, split: str | None, options: ReadOptions
) -> ParsedRow:
    written, words, intent, slots, stated, group = [None if name is None else row[name] for name in columns[:-1]]
    if isinstance(written, list):
        written, words = None, written
    tokens = tuple(map(tidy, listed(words) or ())) or None
    text = _text(written, tokens and tuple(filter(None, tokens)), row)
    tags: tuple[str, ...] | None = None
    habits: tuple[Habit, ...] = ()
    cut = None
    if (marks := listed(slots)) and not isinstance(marks[0], dict | list | tuple):
        if str(marks[0]).isdigit():
            raise ClnluError(
                f"the tags in {columns.slots!r} are numbers without their names. Write the names in their place, or "
                "use the Parquet files of a Hugging Face set, which hold them. For intents alone, pass --learn intents."
            )
        tags, habits = to_iob2(map(str, marks))
        tokens = _words_for(tags, written, text, tokens)
    elif marks is not None:
        tokens, tags, cut = tag_spans(written if isinstance(written, str) else text, marks)
    if tokens and not all(tokens):
        tokens, tags = _without_blanks(tokens, tags)
    utterance = Utterance(text, _intent(intent, options), tokens, tags)
    if utterance.intent is None and tags is None and (columns.slots is None or tokens):
        raise UnusableRow(f"it has no label. Its columns are {', '.join(row)}; see --intent-column")
    if stated is not None and (name := tidy(stated).casefold()):
        if name not in SPLITS:
            raise UnusableRow(f"{stated!r} in column {columns.split!r} is not train, dev or test")
        split = SPLITS[name]
    group = "#".join(names_in(group)) if isinstance(group, dict) else tidy(group)
    return ParsedRow(place, utterance, split, columns.group and group, columns.names, habits, cut)


def _intent(cell: Any, options: ReadOptions) -> str | None:
    names = names_in(cell)
    if len(names) > 1 and options.learn != "slots":
        problem = f"it has several intents ({', '.join(names):.200}), and a model predicts one"
        if getattr(options, "skip_unusable", False):
            raise UnusableRow(problem)
        raise ClnluError(f"{problem}. Keep one, join them into one label as in a#b, or run with --skip-unusable.")
    return "#".join(names) or None


def _without_blanks(tokens: tuple[str, ...], tags: tuple[str, ...] | None) -> tuple[tuple[str, ...], Any]:
    """A slot that starts with a space starts with its next word instead."""
    kept, is_opening = [], False
    for token, tag in zip(tokens, tags or (), strict=False):
        is_opening = tag[0] == "B" or (is_opening and tag[0] == "I")
        if token:
            kept.append(f"B{tag[1:]}" if is_opening else tag)
            is_opening = False
    return tuple(filter(None, tokens)), tags and tuple(kept)


def _text(written: object, tokens: tuple[str, ...] | None, row: Mapping[str, Any]) -> str:
    if isinstance(written, dict):
        raise UnusableRow("its text is an object. Name another --text-column")
    text = tidy(written) or " ".join(tokens or ())
    if len(text) > limits.CHARACTERS:
        raise limits.over_limit("The utterance", limits.CHARACTERS, "characters")
    if not text:
        raise UnusableRow(f"it has no text. Its columns are {', '.join(row)}; see --text-column")
    return text


def _words_for(tags: tuple[str, ...], written: Any, text: str, tokens: tuple[str, ...] | None) -> tuple[str, ...]:
    """The given tokens; or else the text cut at spaces, into words, or into characters, as its tags fit."""
    words = tokens or tuple(text.split())
    if len(words) == len(tags):
        return words
    characters = [] if text.isascii() else ["".join(words), list(map(tidy, str(written)))]
    for other in () if tokens else (tokenize(text), *characters):
        if len(other) == len(tags):
            return tuple(other)
    raise UnusableRow(f"it has {len(words)} words but {len(tags)} tags")
