"""Checks a record against the data set itself."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from math import isclose
from statistics import fmean
from typing import Any

from clnlu_bench import registry
from clnlu_bench.problems.metrics import SCORES
from clnlu_bench.problems.problem import NEW_TASKS, added_metrics, metrics
from clnlu_bench.problems.tally import Counts, Tally
from clnlu_bench.records.schema import Record, SliceResult, Step, retention
from clnlu_bench.streams.scenario import PREFIX
from clnlu_bench.streams.stream import Slice, Stream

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
    problem, pieces = stream.problem, stream.slices(record.seed, record.split)
    order = [experience.name for experience in stream.ordered(record.seed)]
    if (record.problem, record.base, record.order) != (problem, stream.base, order):
        yield f"its problem, base or order is not that of seed {record.seed}"
        return
    shape = [(p.name, p.learned_at, [len(problem.labels(u)) for u in p.utterances]) for p in pieces]
    if shape != [(p.name, p.learned_at, [*map(len, p.predictions)]) for p in record.slices]:
        yield f"its predictions do not cover the {record.split} utterances, slice by slice and word by word"
        return
    pairs, last = list(zip(pieces, record.slices, strict=True)), record.steps[-1]
    tallies = [(p.task, problem.tally(p.utterances, problem.frames(s.predictions, record.labels))) for p, s in pairs]
    yield from _unequal("the final", last.scores, problem.headline(tallies, record.base))
    for (_, tally), stored in zip(tallies, record.slices, strict=True):
        if (tally.by_label, tally.by_utterance) != (stored.labels_at_end, stored.utterances):
            yield f"the counts of slice {stored.name!r} are not those of its predictions"
        final = stored.scores.get(last.step, {})
        yield from _unequal(f"on slice {stored.name!r}, the final", final, problem.scores(tally))
        yield from _when_learned(record, stored)
    for step in record.steps[:-1]:
        yield from _earlier_headline(
            record, step, [(p, s.scores[step.step]) for p, s in pairs if step.step in s.scores]
        )
    for step, kept in zip(record.steps, retention(problem, record.slices, record.steps), strict=True):
        yield from _unequal(f"at step {step.step},", step.retention, kept)


def _when_learned(record: Record, stored: SliceResult) -> Iterator[str]:
    """The matrix's diagonal must follow from the counts by label that were stored with it."""

    def gold(counts: Mapping[str, Counts]) -> dict[str, int]:
        return {label: each.gold for label, each in counts.items() if each.gold}

    for step in (each.step for each in record.steps if each.step == stored.learned_at):
        if gold(stored.labels_when_learned) != gold(stored.labels_at_end):
            yield f"slice {stored.name!r} had other gold labels when it was learned"
            continue
        # No counts by utterance are kept for that step, and other metrics than the built-in ones may need them.
        by_label = replace(record.problem, metrics=tuple(each for each in record.problem.metrics if each in SCORES))
        stated, found = stored.scores.get(step, {}), by_label.scores(Tally(stored.labels_when_learned, []))
        yield from _unequal(f"on slice {stored.name!r} at step {step},", stated, stated | found)


def _earlier_headline(record: Record, step: Step, scored: list[tuple[Slice, dict[str, float]]]) -> Iterator[str]:
    """No predictions are kept for earlier steps, but their headline must agree with their slices."""
    for metric, stated in step.scores.items():
        name = metric.removesuffix(NEW_TASKS)
        found = [(p, each[name]) for p, each in scored if name in each and (name == metric or p.task >= record.base)]
        values, sizes = [value for _, value in found], [len(p.utterances) for p, _ in found]
        if not values or name not in metrics():
            agrees = False
        elif record.problem.task_known or metrics()[name].pooling == "mean":
            agrees = isclose(stated, fmean(values, None if record.problem.task_known else sizes), abs_tol=TOLERANCE)
        else:
            agrees = not metrics()[name].pooling or min(values) - TOLERANCE <= stated <= max(values) + TOLERANCE
        if not agrees:
            yield f"at step {step.step}, {metric} is {stated:.4f}, which the scores of its slices cannot give"


def _unequal(where: str, stated: Mapping[Any, float], found: Mapping[str, float]) -> Iterator[str]:
    """A record may predate a metric that a package has added since."""
    lacking = {name.removesuffix(NEW_TASKS) for name in found.keys() - stated.keys()}
    if stated.keys() - found.keys() or lacking - {each.name for each in added_metrics()}:
        yield f"{where} scores are {sorted(stated)}, but should be {sorted(found)}"
        return
    for metric, value in stated.items():
        if not isclose(value, found[metric], abs_tol=TOLERANCE):
            yield f"{where} {metric} is {value:.4f}, but scoring again gives {found[metric]:.4f}"
