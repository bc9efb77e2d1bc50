"""Sorts records into what may be averaged, and those into what may be compared."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from clnlu_bench import registry
from clnlu_bench.records.schema import PROTOCOL_VERSION, Failure, Record
from clnlu_bench.reporting.comparison import Comparison, numbered
from clnlu_bench.reporting.entry import Entry, Outcome
from clnlu_bench.streams.splits import grouped

# What a label says of an entry, where its row has others that differ in it.
TRAITS: list[Callable[[Record], str]] = [
    lambda r: r.hardware.processor if r.hardware.device == "cpu" else r.hardware.device,
    lambda r: r.hardware.precision,
    lambda r: r.encoder.name,
    lambda r: " ".join(f"{key}={value}" for key, value in r.overrides.items()),
]


def comparisons(
    records: Iterable[Record], failures: Sequence[Failure] = (), published: Iterable[Record] = ()
) -> list[Comparison]:
    """Group records. The `published` ones are grouped as they would be alone, and the others stand beside them."""
    outcomes = _distinct([*(Outcome(each, published=True) for each in published), *map(Outcome, records)])
    found: dict[tuple[str, bool, int, int, str], list[Outcome]] = defaultdict(list)
    for group in grouped(outcomes, lambda each: _place(each.record)).values():
        streams = grouped(group, lambda each: (each.record.fingerprint, each.record.problem.name)).values()
        ranked = sorted(streams, key=lambda same: (-sum(each.published for each in same), -len(same)))
        for variant, same in enumerate(ranked):
            first = same[0].record
            found[first.board, first.split == "dev", -first.protocol, variant, first.problem.name] += same
    is_mixed = any(each.published for group in found.values() for each in group)
    made = [
        _comparison(part, failures, device, variant=key[3] > 0, is_mixed=is_mixed)
        for key, group in sorted(found.items())
        for device, part in _by_device(group)
    ]
    titles = numbered(each.title for each in made)
    return [replace(each, title=titles[index], number=index + 1) for index, each in enumerate(made)]


def _distinct(outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
    """A record counts once, in however many folders it lies. A published one stands for its copies alone: a
    repeat of its run has the same key, but times of its own."""
    for group in grouped(outcomes, lambda o: _identity(o.record)).values():
        first, last = group[0], group[-1]
        yield first
        if first.published and not last.published and last.record != first.record:
            yield last


def _place(r: Record) -> object:
    return r.board, r.split, r.protocol, r.scenario


def _identity(r: Record) -> object:
    return _place(r), r.row, r.seed, r.hardware, r.key


def _by_device(outcomes: list[Outcome]) -> Iterator[tuple[str, list[Outcome]]]:
    """A board that is published from a GPU and from a CPU has a comparison for each."""
    if len({each.record.hardware.kind for each in outcomes if each.published}) < 2:
        yield "", outcomes
        return
    for device in ("cuda", "cpu"):
        yield device, [each for each in outcomes if each.record.hardware.kind == device]


def _comparison(
    outcomes: list[Outcome], failures: Sequence[Failure], device: str, *, variant: bool, is_mixed: bool
) -> Comparison:
    first, scenarios = outcomes[0].record, sorted({each.record.scenario for each in outcomes})
    streams = scenarios[0] if len(scenarios) == 1 else f"mean of {len(scenarios)} scenarios"
    title = streams if streams.startswith(first.board) else f"{first.board}, {streams}"
    title += f", other stream {first.fingerprint[:8]}" * variant + ", dev data" * (first.split == "dev")
    title += f", protocol {first.protocol}" * (first.protocol != PROTOCOL_VERSION)
    title += {"": "", "cuda": ", on a GPU", "cpu": ", on a CPU"}[device]
    own = [
        f
        for f in failures
        if (f.board, f.split) == (first.board, first.split) and f.scenario in scenarios and device in ("", f.device)
    ]
    published_rows = {each.record.row for each in outcomes if each.published}
    entries = [
        replace(entry, is_own=is_own and is_mixed)
        for (row, is_own), group in sorted(grouped(outcomes, lambda o: (o.record.row, not o.published)).items())
        for entry in _entries(group, scenarios, "own run" * (is_own and row in published_rows))
    ]
    return Comparison(title, scenarios, entries, [] if variant else own)


def _entries(outcomes: list[Outcome], scenarios: list[str], origin: str) -> list[Entry]:
    """One row's records, split wherever code, hardware, encoder or settings differ, or a seed comes twice."""
    groups: list[list[Outcome]] = []
    for new in sorted(outcomes, key=lambda each: (each.record.scenario, each.record.seed)):
        if not (group := next((g for g in groups if all(_alike(new.record, each.record) for each in g)), [])):
            groups.append(group)
        group.append(new)
    firsts = [group[0].record for group in groups]
    telling = [trait for trait in TRAITS if len(set(map(trait, firsts))) > 1]
    has_versions = len({record.code.strategy for record in firsts}) > 1

    def label(group: list[Outcome]) -> str:
        record = group[0].record
        remarks = [
            "ours" * (record.strategy == registry.about()["ours"]),
            origin,
            *(trait(record) for trait in telling),
        ]
        if has_versions:
            seeds = sorted({each.record.seed for each in group})
            remarks.append(f"code of seed{'s' * (len(seeds) > 1)} {' '.join(map(str, seeds))}")
        return f"{record.row} ({', '.join(filter(None, remarks))})" if any(remarks) else record.row

    return [Entry(name, scenarios, group) for name, group in zip(numbered(map(label, groups)), groups, strict=True)]


def _alike(one: Record, other: Record) -> bool:
    def maker(r: Record) -> object:
        machine = r.hardware.device, r.hardware.processor, r.hardware.precision
        return r.strategy, r.code.strategy, r.category, r.overrides, machine

    def recipe(r: Record) -> object:
        return r.settings, r.base_settings, r.encoder

    # A board may set each of its scenarios up in its own way.
    return maker(one) == maker(other) and (
        one.scenario != other.scenario or (one.seed != other.seed and recipe(one) == recipe(other))
    )
