"""Checks a record against the data set itself."""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from math import isclose
from statistics import fmean
from typing import Any

from clnlu_bench import registry
from clnlu_bench.errors import ClnluError
from clnlu_bench.problems.frame import Frame
from clnlu_bench.problems.metrics import SCORES
from clnlu_bench.problems.problem import NEW_TASKS, added_metrics, metrics
from clnlu_bench.problems.tally import Counts, Tally
from clnlu_bench.records.schema import Record, SliceResult, Step, retention
from clnlu_bench.streams.scenario import PREFIX
from clnlu_bench.streams.step_confidence import confidence_figures
from clnlu_bench.streams.stream import Slice, Stream

TOLERANCE = 1e-6


def stream_of(record: Record) -> Stream:
    """Build the stream that a record says it was scored on."""
    if record.scenario.endswith(".py"):  # a record never chooses what code runs
        raise ClnluError("it needs a board.toml beside it that names the scenario's file")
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
    frames = [list(problem.frames(s.predictions, record.labels, s.confidences)) for s in record.slices]
    tallies = [
        (p.task, problem.tally(p.utterances, each, p.slot_types)) for p, each in zip(pieces, frames, strict=True)
    ]
    optional = _optional_metrics(record)
    yield from _unequal("the final", last.scores, problem.headline(tallies, record.base), optional)
    if record.code.engine and (posing := {name for step in record.steps for name in step.extras} & metrics().keys()):
        yield f"its strategy's own figure {min(posing)!r} has the name of a metric"
    yield from _confidence(record, stream, list(zip(pieces, frames, strict=True)))
    for (_, tally), stored in zip(tallies, record.slices, strict=True):
        if (tally.by_label, tally.by_utterance) != (stored.labels_at_end, stored.utterances):
            yield f"the counts of slice {stored.name!r} are not those of its predictions"
        final = stored.scores.get(last.step, {})
        yield from _unequal(f"on slice {stored.name!r}, the final", final, problem.scores(tally), optional)
        yield from _when_learned(record, stored, optional)
    for step in record.steps[:-1]:
        counted = [(p, s.scores.get(step.step, {})) for p, s in pairs if stream.counts(p, step.step)]
        yield from _earlier_headline(record, step, counted)
    for step, kept in zip(record.steps, retention(problem, record.slices, record.steps, record.in_time), strict=True):
        yield from _unequal(f"at step {step.step},", step.retention, kept)


def _optional_metrics(record: Record) -> set[str]:
    """Those that its maker need not have had: an installed package's, and one that came with the confidences."""
    names = {each.name for each in added_metrics()} - {record.problem.main.name}
    if record.problem.per_word and not record.has_confidences:
        names.add("macro_f1")
    return names | {name + NEW_TASKS for name in names}


def _confidence(record: Record, stream: Stream, predicted: list[tuple[Slice, list[Frame]]]) -> Iterator[str]:
    last, out_of_scope, found = record.steps[-1], record.details.out_of_scope, {}
    if record.has_confidences:
        if not all(each.confidences for each in record.slices):
            yield "its confidences do not cover all slices"
        if len(out_of_scope) != len(stream.out_of_scope.get(record.split, ())):
            yield "its confidences do not cover the requests that are out of scope"
        found = confidence_figures(stream, last.step, record.labels, predicted, out_of_scope)
    yield from _unequal("the final", last.confidence, found)


def _when_learned(record: Record, stored: SliceResult, optional: Collection[str]) -> Iterator[str]:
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
        yield from _unequal(f"on slice {stored.name!r} at step {step},", stated, stated | found, optional)


def _earlier_headline(record: Record, step: Step, scored: list[tuple[Slice, dict[str, float]]]) -> Iterator[str]:
    """No predictions are kept for earlier steps, but their headline must agree with their slices."""
    if step.scores and record.problem.main.name not in step.scores:
        yield f"at step {step.step}, {record.problem.main.name} is missing"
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


def _unequal(
    where: str, stated: Mapping[Any, float], found: Mapping[str, float], optional: Collection[str] = ()
) -> Iterator[str]:
    if stated.keys() - found.keys() or found.keys() - stated.keys() - set(optional):
        yield f"{where} scores are {sorted(stated)}, but should be {sorted(found)}"
        return
    for metric, value in stated.items():
        if not isclose(value, found[metric], abs_tol=TOLERANCE):
            yield f"{where} {metric} is {value:.4f}, but scoring again gives {found[metric]:.4f}"
