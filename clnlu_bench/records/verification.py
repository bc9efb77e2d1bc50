"""Checks a record against the data set itself."""

import json
from collections.abc import Iterator, Mapping
from functools import lru_cache
from math import isclose
from statistics import fmean

from clnlu_bench import registry
from clnlu_bench.records.schema import Record, SliceResult, Step
from clnlu_bench.scoring.tally import Counts, Tally, headline, scores, tally_slice
from clnlu_bench.streams.scenario import PREFIX
from clnlu_bench.streams.stream import Slice, Stream, labels_of

TOLERANCE = 1e-6


def stream_of(record: Record) -> Stream:
    """Build the stream that a record says it was scored on."""
    settings = {key: value for key, value in record.settings.items() if key.startswith(PREFIX)}
    return _built(record.scenario, json.dumps(settings, sort_keys=True))


@lru_cache(maxsize=8)
def _built(name: str, settings: str) -> Stream:
    return registry.scenario(name).stream(json.loads(settings))


def discrepancies(record: Record, stream: Stream) -> Iterator[str]:
    """Each way in which a record disagrees with the stream, or with its own predictions."""
    if record.fingerprint != stream.fingerprint:
        yield f"its fingerprint is {record.fingerprint!r}, but the data gives {stream.fingerprint!r}"
        return
    pieces = stream.slices(record.seed, record.split)
    order = [experience.name for experience in stream.ordered(record.seed)]
    if (record.kind, record.base, record.order) != (stream.kind, stream.base, order):
        yield f"its kind, base or order is not that of seed {record.seed}"
        return
    shape = [(p.name, p.learned_at, [len(labels_of(u, stream.kind)) for u in p.utterances]) for p in pieces]
    if shape != [(p.name, p.learned_at, [*map(len, p.predictions)]) for p in record.slices]:
        yield f"its predictions do not cover the {record.split} utterances, slice by slice and word by word"
        return
    pairs = list(zip(pieces, record.slices, strict=True))
    tallies = [(p, tally_slice(record.kind, p, record.labels, stored.predictions)) for p, stored in pairs]
    last = record.steps[-1]
    yield from _unequal("the final", last.scores, headline(record.kind, record.base, tallies))
    for (piece, tally), stored in zip(tallies, record.slices, strict=True):
        if (tally.by_label, tally.by_utterance) != (stored.labels_at_end, stored.utterances):
            yield f"the counts of slice {piece.name!r} are not those of its predictions"
        final = scores(record.kind, tally)
        yield from _unequal(f"on slice {piece.name!r}, the final", last.slices.get(piece.name, {}), final)
        yield from _when_learned(record, stored)
    for step in record.steps[:-1]:
        yield from _earlier_headline(record, step, pieces)


def _when_learned(record: Record, stored: SliceResult) -> Iterator[str]:
    """The matrix's diagonal must follow from the counts by label that were stored with it."""

    def gold(counts: Mapping[str, Counts]) -> dict[str, int]:
        return {label: each.gold for label, each in counts.items() if each.gold}

    for step in (each for each in record.steps if each.step == stored.learned_at):
        if gold(stored.labels_when_learned) != gold(stored.labels_at_end):
            yield f"slice {stored.name!r} had other gold labels when it was learned"
        else:
            where, stated = f"on slice {stored.name!r} at step {step.step},", step.slices.get(stored.name, {})
            yield from _unequal(where, stated, scores(record.kind, Tally(stored.labels_when_learned, [])))


def _earlier_headline(record: Record, step: Step, pieces: list[Slice]) -> Iterator[str]:
    """No predictions are kept for earlier steps, but their headline must agree with their slices."""
    scored = [(piece, step.slices[piece.name]) for piece in pieces if step.slices.get(piece.name)]
    for metric, stated in step.scores.items():
        name = metric.removesuffix("_new")
        found = [(p, each[name]) for p, each in scored if name in each and (name == metric or p.task >= record.base)]
        values = [value for _, value in found]
        if not values:
            agrees = False
        elif record.kind == "tasks":
            agrees = isclose(stated, fmean(values), abs_tol=TOLERANCE)
        elif metric == "accuracy":
            agrees = isclose(stated, fmean(values, [len(p.utterances) for p, _ in found]), abs_tol=TOLERANCE)
        else:
            # Pooled slot F1 lies between its slices'. Pooled macro-F1 need not.
            agrees = metric == "macro_f1" or min(values) - TOLERANCE <= stated <= max(values) + TOLERANCE
        if not agrees:
            yield f"at step {step.step}, {metric} is {stated:.4f}, which the scores of its slices cannot give"


def _unequal(where: str, stated: Mapping[str, float], found: Mapping[str, float]) -> Iterator[str]:
    if stated.keys() != found.keys():
        yield f"{where} scores are {sorted(stated)}, but should be {sorted(found)}"
        return
    for metric, value in found.items():
        if not isclose(stated[metric], value, abs_tol=TOLERANCE):
            yield f"{where} {metric} is {stated[metric]:.4f}, but scoring again gives {value:.4f}"
