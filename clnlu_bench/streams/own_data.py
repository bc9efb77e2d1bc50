"""Cuts a user's utterances into a stream."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

from clnlu_bench.data import limits
from clnlu_bench.data.columns import plain
from clnlu_bench.data.entries import Entry, Unusable
from clnlu_bench.data.reading import read_entries, usable
from clnlu_bench.data.rows import Place
from clnlu_bench.data.tags import slots_in
from clnlu_bench.data.tokens import tokenize
from clnlu_bench.data.utterance import Utterance
from clnlu_bench.errors import ClnluError, unknown
from clnlu_bench.streams.classes import class_stream
from clnlu_bench.streams.own_groups import Grouping, group_values
from clnlu_bench.streams.own_settings import BY_CLASSES, OwnDataSettings
from clnlu_bench.streams.own_split import with_splits
from clnlu_bench.streams.splits import grouped
from clnlu_bench.streams.stream import UNSLICED, Experience, Kind, Stream

DEFAULT_STEPS = 10
_SPLITS = ("train", "dev", "test")
_MOST_NAMED = 60

log = logging.getLogger(__name__)


def own_stream(settings: OwnDataSettings) -> Stream:
    """The stream that the `own-data` scenario builds."""
    return cut_stream(list(read_entries(settings.data, settings, settings.test)), settings)


def cut_stream(rows: Sequence[Entry | Unusable], settings: OwnDataSettings) -> Stream:
    kind = _kind([row for row in rows if isinstance(row, Entry)], settings)
    if settings.stream_by != BY_CLASSES and {row.group for row in rows if isinstance(row, Entry)} == {None}:
        columns = next(row.columns for row in rows if isinstance(row, Entry))
        raise unknown("--stream-by column", settings.stream_by, [*filter(None, columns), BY_CLASSES])
    checked = (_fit_for(kind, row, settings) if isinstance(row, Entry) else row for row in rows)
    kept = (row for row in checked if isinstance(row, Entry) or not settings.skip_unusable)
    entries = list(usable(kept, "Mend the row, or pass --skip-unusable to leave out all such rows."))
    if all(entry.split == "test" for entry in entries):
        raise ClnluError(f"{settings.data} has no utterances to train on.")
    stream = _by_classes(entries, settings) if settings.stream_by == BY_CLASSES else _by_column(entries, settings, kind)
    if settings.base >= len(stream.experiences):
        raise ClnluError(
            f"--stream-by {settings.stream_by} gives {len(stream.experiences)} experience(s), and --base "
            f"{settings.base} leaves none to learn later. Lower --base, or cut finer by --period or --steps."
        )
    if settings.stream_by != BY_CLASSES:
        _tell_order(stream)
    return replace(stream, kind=kind, base=settings.base)


def _tell_order(stream: Stream) -> None:
    names = [each.name if each.name.isprintable() else ascii(each.name) for each in stream.experiences]
    if len(names) > _MOST_NAMED:
        names[_MOST_NAMED - 10 : -10] = ["..."]
    if stream.shuffled:
        log.info("Order for seed 0: %s. Other seeds shuffle all but the base; --order fixes it.", ", ".join(names))
    else:
        log.info("Order for every seed: %s.", ", ".join(names))


def _kind(entries: Sequence[Entry], settings: OwnDataSettings) -> Kind:
    has_slots = any(slots_in(entry.utterance.tags) for entry in entries)
    wants_intents = settings.learn == "intents" or settings.stream_by == BY_CLASSES or settings.task_known
    if settings.learn == "slots" and wants_intents:
        raise ClnluError("--stream-by classes and --task-known are for intents. For slots, stream by a column.")
    if settings.learn == "slots" and not has_slots:
        raise ClnluError(f"{settings.data} has no slots. Name their column with --slots-column.")
    if has_slots and not wants_intents:
        return "slots"
    if entries and not any(entry.utterance.intent for entry in entries):
        raise ClnluError(f"{settings.data} has no intents. Name their column with --intent-column.")
    is_task_column = "task" in plain(settings.stream_by).split("_")
    return "tasks" if (is_task_column if settings.task_known is None else settings.task_known) else "classes"


def _fit_for(kind: Kind, entry: Entry, settings: OwnDataSettings) -> Entry | Unusable:
    """The entry with all that this stream needs of it, or the reason why it cannot have that."""
    utterance = entry.utterance
    if settings.stream_by == BY_CLASSES:
        entry = entry._replace(group=utterance.intent)
    if kind != "slots" and not utterance.intent:
        return Unusable(entry.place, "it has no intent")
    if not entry.group and (entry.split != "test" or kind == "tasks"):
        return Unusable(entry.place, f"it has no value for --stream-by {settings.stream_by}")
    if kind == "slots" and utterance.tags is None:  # many formats leave out an empty list of spans
        tokens = utterance.tokens or tuple(tokenize(utterance.text))
        return entry._replace(utterance=replace(utterance, tokens=tokens, tags=("O",) * len(tokens)))
    return entry


def _by_classes(entries: Sequence[Entry], settings: OwnDataSettings) -> Stream:
    if settings.order:
        raise ClnluError("--order is for a column's values. With --stream-by classes, each seed draws the order.")
    train, dev, test = _split_up(list(_trainable(with_splits(entries, settings.split_seed))))
    intents = len({utterance.intent for utterance in train})
    steps = settings.steps or max(2, min(DEFAULT_STEPS, intents // 2))
    _check_count(steps, settings)
    stream = class_stream(train, dev, test, steps)
    if settings.task_known and stream.unsliced_test:
        raise _no_task(next(e for e in entries if e.utterance is stream.unsliced_test[0]))
    return stream


def _by_column(entries: Sequence[Entry], settings: OwnDataSettings, kind: Kind) -> Stream:
    grouping = _grouping(entries, settings)
    named = [entry._replace(group=grouping.names.get(entry.group or "", UNSLICED)) for entry in entries]
    members = grouped(_trainable(with_splits(named, settings.split_seed)), lambda entry: entry.group or "")
    names = [n for n in dict.fromkeys(grouping.names.values()) if any(e.split == "train" for e in members[n])]
    experiences = [Experience(name, *_split_up(members.pop(name))) for name in names]
    strays = [entry for others in members.values() for entry in others]
    if strays and kind == "tasks":
        raise _no_task(strays[0])
    return Stream(kind, experiences, shuffled=not grouping.in_time, unsliced_test=_split_up(strays)[-1])


def _grouping(entries: Sequence[Entry], settings: OwnDataSettings) -> Grouping:
    values: dict[str, Place] = {}
    for entry in sorted(entries, key=lambda entry: entry.split in ("dev", "test")):
        if entry.group and (entry.group, entry.split) != (UNSLICED, "test"):
            values.setdefault(entry.group, entry.place)
    grouping = group_values(values, settings)
    _check_count(len(set(grouping.names.values())), settings)
    return grouping


def _trainable(entries: Sequence[Entry]) -> Iterator[Entry]:
    """Dev data whose group has no training data is trained on, rather than lost."""
    trained = {entry.group for entry in entries if entry.split == "train"}
    return (e._replace(split="train") if e.split == "dev" and e.group not in trained else e for e in entries)


def _split_up(entries: Sequence[Entry]) -> tuple[list[Utterance], list[Utterance], list[Utterance]]:
    train, dev, test = ([entry.utterance for entry in entries if entry.split == split] for split in _SPLITS)
    return train, dev, test


def _check_count(experiences: int, settings: OwnDataSettings) -> None:
    if experiences > limits.EXPERIENCES:
        advice = "Choose another column, or a longer --period."
        raise limits.over_limit(f"The stream by {settings.stream_by}", limits.EXPERIENCES, "experiences", advice)


def _no_task(entry: Entry) -> ClnluError:
    return ClnluError(
        f"{entry.place}: this test utterance is of {entry.group!r}, which has no training data. "
        "Remove it, or pass --task-unknown."
    )
