"""Cuts a user's utterances into a stream."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar, cast

from clnlu_bench.data import limits
from clnlu_bench.data.columns import plain
from clnlu_bench.data.parsing import ParsedRow, Unusable
from clnlu_bench.data.reading import read_parsed_rows, usable
from clnlu_bench.data.relabelling import Relabelling, label_names
from clnlu_bench.data.rows import Place
from clnlu_bench.data.tags import slots_in
from clnlu_bench.data.utterance import Utterance
from clnlu_bench.data.words import tokenize
from clnlu_bench.errors import ClnluError, unknown
from clnlu_bench.problems.problem import Problem, problem_named
from clnlu_bench.streams.classes import class_stream
from clnlu_bench.streams.own_groups import Grouping, group_values
from clnlu_bench.streams.own_settings import BY_CLASSES, OwnDataSettings
from clnlu_bench.streams.own_split import with_splits
from clnlu_bench.streams.splits import grouped
from clnlu_bench.streams.stream import UNSLICED, Experience, Stream

DEFAULT_STEPS = 10
_SPLITS = ("train", "dev", "test")
_MOST_NAMED = 60
Read = TypeVar("Read", bound=ParsedRow | Unusable)

log = logging.getLogger(__name__)


def own_stream(settings: OwnDataSettings) -> Stream:
    """The stream that the `own-data` scenario builds."""
    return cut_stream(own_rows(settings), settings)


def own_rows(settings: OwnDataSettings) -> list[ParsedRow | Unusable]:
    """As if a renamed label had always had its new name, and a retired one had never been there."""
    rows = list(read_parsed_rows(settings.data, settings, settings.test))
    if not (settings.rename or settings.retire):
        return rows
    known = label_names(row.utterance for row in rows if isinstance(row, ParsedRow))
    return list(relabelled(rows, Relabelling.parse(settings.rename, settings.retire, known)))


def relabelled(rows: Iterable[Read], change: Relabelling) -> Iterator[Read]:
    for row in rows:
        if not isinstance(row, ParsedRow):
            yield row
        elif utterance := change.applied(row.utterance):
            yield cast(Read, row._replace(utterance=utterance))


def cut_stream(rows: Sequence[ParsedRow | Unusable], settings: OwnDataSettings) -> Stream:
    problem = problem_named(problem_of([row for row in rows if isinstance(row, ParsedRow)], settings))
    if settings.stream_by != BY_CLASSES and {row.group for row in rows if isinstance(row, ParsedRow)} == {None}:
        columns = next(row.columns for row in rows if isinstance(row, ParsedRow))
        raise unknown("--stream-by column", settings.stream_by, [*filter(None, columns), BY_CLASSES])
    parsed_rows = fitting(rows, problem, settings)
    if all(parsed.split == "test" for parsed in parsed_rows):
        raise ClnluError(f"{settings.data} has no utterances to train on.")
    stream = (
        _by_classes(parsed_rows, settings)
        if settings.stream_by == BY_CLASSES
        else _by_column(parsed_rows, settings, problem)
    )
    if settings.base >= len(stream.experiences):
        raise ClnluError(
            f"--stream-by {settings.stream_by} gives {len(stream.experiences)} experience(s), and --base "
            f"{settings.base} leaves none to learn later. Lower --base, or cut finer by --period or --steps."
        )
    if settings.stream_by != BY_CLASSES:
        _tell_order(stream)
    return replace(stream, kind=problem.name, base=settings.base)


def _tell_order(stream: Stream) -> None:
    names = [each.name if each.name.isprintable() else ascii(each.name) for each in stream.experiences]
    if len(names) > _MOST_NAMED:
        names[_MOST_NAMED - 10 : -10] = ["..."]
    if stream.shuffled:
        log.info("Order for seed 0: %s. Other seeds shuffle all but the base; --order fixes it.", ", ".join(names))
    else:
        log.info("Order for every seed: %s.", ", ".join(names))


def problem_of(parsed_rows: Sequence[ParsedRow], settings: OwnDataSettings) -> str:
    has_slots = any(slots_in(parsed.utterance.tags) for parsed in parsed_rows)
    wants_intents = settings.learn == "intents" or settings.stream_by == BY_CLASSES or settings.task_known
    if settings.learn == "slots" and wants_intents:
        raise ClnluError("--stream-by classes and --task-known are for intents. For slots, stream by a column.")
    if settings.learn == "frames" and settings.task_known:
        raise ClnluError("Frames are predicted with no task known: leave out --task-known.")
    if settings.learn in ("slots", "frames") and not has_slots:
        remedy = ", or pass --learn intents" * (settings.learn == "frames")
        raise ClnluError(f"{settings.data} has no slots. Name their column with --slots-column{remedy}.")
    if has_slots and not wants_intents and settings.learn != "frames":
        return "slots"
    if parsed_rows and not any(parsed.utterance.intent for parsed in parsed_rows):
        raise ClnluError(f"{settings.data} has no intents. Name their column with --intent-column.")
    if settings.learn == "frames":
        return "frames"
    is_task_column = "task" in plain(settings.stream_by).split("_")
    return "tasks" if (is_task_column if settings.task_known is None else settings.task_known) else "classes"


def fitting(rows: Iterable[ParsedRow | Unusable], problem: Problem, settings: OwnDataSettings) -> list[ParsedRow]:
    checked = (_fit_for(problem, row, settings) if isinstance(row, ParsedRow) else row for row in rows)
    kept = (row for row in checked if isinstance(row, ParsedRow) or not settings.skip_unusable)
    return list(usable(kept, "Mend the row, or pass --skip-unusable to leave out all such rows."))


def _fit_for(problem: Problem, parsed: ParsedRow, settings: OwnDataSettings) -> ParsedRow | Unusable:
    """The row with all that this stream needs of it, or the reason why it cannot have that."""
    utterance = parsed.utterance
    if settings.stream_by == BY_CLASSES:
        parsed = parsed._replace(group=utterance.intent)
    if "intent" in problem.targets and not utterance.intent:
        return Unusable(parsed.place, "it has no intent")
    if not parsed.group and (parsed.split != "test" or problem.task_known):
        return Unusable(parsed.place, f"it has no value for --stream-by {settings.stream_by}")
    if problem.per_word and utterance.tags is None:  # many formats leave out an empty list of spans
        tokens = utterance.tokens or tuple(tokenize(utterance.text))
        return parsed._replace(utterance=replace(utterance, tokens=tokens, tags=("O",) * len(tokens)))
    return parsed


def _by_classes(parsed_rows: Sequence[ParsedRow], settings: OwnDataSettings) -> Stream:
    if settings.order:
        raise ClnluError("--order is for a column's values. With --stream-by classes, each seed draws the order.")
    train, dev, test = _split_up(list(trainable(with_splits(parsed_rows, settings.split_seed))))
    intents = len({utterance.intent for utterance in train})
    steps = settings.steps or max(2, min(DEFAULT_STEPS, intents // 2))
    _check_count(steps, settings)
    stream = class_stream(train, dev, test, steps)
    if settings.task_known and stream.unsliced_test:
        raise _no_task(next(e for e in parsed_rows if e.utterance is stream.unsliced_test[0]))
    return stream


def _by_column(parsed_rows: Sequence[ParsedRow], settings: OwnDataSettings, problem: Problem) -> Stream:
    grouping = _grouping(parsed_rows, settings)
    named = [parsed._replace(group=grouping.names.get(parsed.group or "", UNSLICED)) for parsed in parsed_rows]
    members = grouped(trainable(with_splits(named, settings.split_seed)), lambda parsed: parsed.group or "")
    names = [n for n in dict.fromkeys(grouping.names.values()) if any(e.split == "train" for e in members[n])]
    experiences = [Experience(name, *_split_up(members.pop(name))) for name in names]
    strays = [parsed for others in members.values() for parsed in others]
    if strays and problem.task_known:
        raise _no_task(strays[0])
    return Stream(problem.name, experiences, shuffled=not grouping.in_time, unsliced_test=_split_up(strays)[-1])


def _grouping(parsed_rows: Sequence[ParsedRow], settings: OwnDataSettings) -> Grouping:
    values: dict[str, Place] = {}
    for parsed in sorted(parsed_rows, key=lambda parsed: parsed.split in ("dev", "test")):
        if parsed.group and (parsed.group, parsed.split) != (UNSLICED, "test"):
            values.setdefault(parsed.group, parsed.place)
    grouping = group_values(values, settings)
    _check_count(len(set(grouping.names.values())), settings)
    return grouping


def trainable(parsed_rows: Sequence[ParsedRow]) -> Iterator[ParsedRow]:
    """Dev data whose group has no training data is trained on, rather than lost."""
    trained = {parsed.group for parsed in parsed_rows if parsed.split == "train"}
    return (e._replace(split="train") if e.split == "dev" and e.group not in trained else e for e in parsed_rows)


def _split_up(parsed_rows: Sequence[ParsedRow]) -> tuple[list[Utterance], list[Utterance], list[Utterance]]:
    train, dev, test = ([parsed.utterance for parsed in parsed_rows if parsed.split == split] for split in _SPLITS)
    return train, dev, test


def _check_count(experiences: int, settings: OwnDataSettings) -> None:
    if experiences > limits.EXPERIENCES:
        advice = "Choose another column, or a longer --period."
        raise limits.over_limit(f"The stream by {settings.stream_by}", limits.EXPERIENCES, "experiences", advice)


def _no_task(parsed: ParsedRow) -> ClnluError:
    return ClnluError(
        f"{parsed.place}: this test utterance is of {parsed.group!r}, which has no training data. "
        "Remove it, or pass --task-unknown."
    )
