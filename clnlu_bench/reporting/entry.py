"""A line of a leaderboard: the records of one row that may be averaged."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np

from clnlu_bench.files import file_name
from clnlu_bench.problems.statistics import Array, Difference, Estimate, estimate, influence, paired_test
from clnlu_bench.records.schema import HALVED, Hardware, Record
from clnlu_bench.settings import EncoderSettings
from clnlu_bench.streams.stream import UNSLICED


@dataclass(frozen=True, eq=False)
class Outcome:
    """A record with what reports derive from it, worked out once."""

    record: Record
    published: bool = False

    @cached_property
    def final(self) -> dict[str, float]:
        """The last step's figures, with the costs of the whole stream. An update is a step after the base."""
        record = self.record
        updates = [step for step in record.steps if step.step >= record.base]
        totals = {"total_seconds": sum(step.train_seconds for step in record.steps)}
        if len(updates) < len(record.steps):
            totals["base_seconds"] = record.steps[0].train_seconds
        if ahead := [step.retention["next_score"] for step in record.steps if "next_score" in step.retention]:
            totals["next_score"] = fmean(ahead)
        if updates:
            totals["update_seconds"] = sum(step.train_seconds for step in updates)
            totals["update_epochs"] = fmean(step.epochs for step in updates)
            if "base_seconds" in totals:
                totals["growth_mb"] = (updates[-1].model_mb - record.steps[0].model_mb) / len(updates)
        return record.figures[record.steps[-1].step] | totals

    @cached_property
    def schedule(self) -> tuple[int, ...]:
        """The steps that scored all slices. Forgetting takes its maximum over these, so it depends on them."""
        return tuple(step.step for step in self.record.steps if step.scores)

    @cached_property
    def influence(self) -> Array:
        """Slices go by name, since seeds meet them in different orders."""
        pools = [piece.utterances for piece in sorted(self.record.slices, key=lambda piece: piece.name)]
        if not self.record.problem.task_known:
            pools = [[counts for pool in pools for counts in pool]]
        return influence(pools)

    @cached_property
    def encoder(self) -> str:
        """Everything that says which encoder this is. Mixed precision rounds weights more than float16 does."""
        encoder = self.record.encoder
        settings = {key: value for key, value in self.record.settings.items() if key.startswith("encoder.")}
        settings = EncoderSettings().public("encoder.") | settings  # a record may predate a setting
        return json.dumps([encoder.name, encoder.revision.removesuffix(HALVED), settings], sort_keys=True)


@dataclass(frozen=True, eq=False)
class Entry:
    """On several `scenarios`, a seed's figure is its mean over them, and counts only if it has them all.

    `is_own` marks a reader's entry in a report that has published ones too.
    """

    label: str
    scenarios: Sequence[str]
    outcomes: Sequence[Outcome]
    is_own: bool = False

    @property
    def key(self) -> str:
        """Its row's name, fit for an address."""
        return file_name(self.record.row)

    @property
    def is_as_defined(self) -> bool:
        """Whether it has the settings that its board gives it."""
        return all(key.startswith("run.") for key in self.record.overrides)

    @property
    def record(self) -> Record:
        """One of the records, for what they have in common."""
        return self.outcomes[0].record

    @property
    def published(self) -> bool:
        return self.outcomes[0].published

    @cached_property
    def by_seed(self) -> dict[int, list[Outcome]]:
        found = {(each.record.seed, each.record.scenario): each for each in self.outcomes}
        return {
            seed: [found[seed, scenario] for scenario in self.scenarios]
            for seed in sorted({seed for seed, _ in found})
            if all((seed, scenario) in found for scenario in self.scenarios)
        }

    @cached_property
    def hardware(self) -> Hardware:
        """Threads and jobs may differ between records. Times come only from the commonest set-up."""
        return Counter(each.record.hardware for each in self.outcomes).most_common(1)[0][0]

    def values(self, metric: str, step: int | None = None) -> dict[int, float]:
        """Each seed's figure at a step, or at the end."""

        def read(outcome: Outcome) -> float | None:
            if metric.endswith("_seconds") and outcome.record.hardware != self.hardware:
                return None
            return (outcome.final if step is None else outcome.record.figures.get(step, {})).get(metric)

        return self._by_seed(read)

    def estimate(self, metric: str, step: int | None = None) -> Estimate | None:
        values = self.values(metric, step)
        return estimate(list(values.values())) if values else None

    def on_slice(self, name: str) -> Estimate | None:
        """The final main score."""

        def read(outcome: Outcome) -> float | None:
            record = outcome.record
            scores = next((piece.scores for piece in record.slices if piece.name == name), {})
            return scores.get(record.steps[-1].step, {}).get(record.problem.main.name)

        values = self._by_seed(read)
        return estimate(list(values.values())) if values else None

    @cached_property
    def score(self) -> Estimate | None:
        return self.estimate(self.record.problem.main.name)

    def gap_to(self, other: "Entry") -> Estimate | None:
        """The other's main score minus this one's, on the seeds that both have."""
        ours, theirs = (each.values(self.record.problem.main.name) for each in (self, other))
        gaps = [theirs[seed] - score for seed, score in ours.items() if seed in theirs]
        return estimate(gaps) if gaps else None

    def minus(self, other: "Entry", metric: str | None = None) -> Difference:
        """The paired test on the seeds that both have. For the main score it covers the utterances too."""
        main = self.record.problem.main.name
        ours, theirs = self.values(metric or main), other.values(metric or main)
        seeds = sorted(ours.keys() & theirs.keys())
        if not seeds:
            return Difference(0, None, 0)
        by_utterance = None
        if (metric or main) == main:
            aligned = [seed for seed in seeds if self._pooling(seed) == self._pooling(seeds[0])]
            moves = [[entry._influence(seed) for seed in aligned] for entry in (self, other)]
            if len({len(each) for side in moves for each in side}) > 1:
                return Difference(0, None, 0)  # one of the records misstates its stream
            by_utterance = np.subtract(*np.mean(moves, axis=1))
        return paired_test([ours[seed] - theirs[seed] for seed in seeds], by_utterance)

    def _influence(self, seed: int) -> Array:
        return np.concatenate([each.influence for each in self.by_seed[seed]]) / len(self.scenarios)

    def _pooling(self, seed: int) -> list[list[str]]:
        """A slice that pools experiences lists their utterances in the seed's order, so only seeds with the
        same order can be averaged utterance by utterance. Fewer seeds make the test more cautious."""
        records = (each.record for each in self.by_seed[seed])
        return [r.order for r in records if {piece.name for piece in r.slices} - {*r.order, UNSLICED}]

    def _by_seed(self, read: Callable[[Outcome], float | None]) -> dict[int, float]:
        found = {seed: [read(each) for each in outcomes] for seed, outcomes in self.by_seed.items()}
        return {seed: fmean(v or 0 for v in values) for seed, values in found.items() if None not in values}


def describe(hardware: Hardware) -> str:
    device = hardware.processor if hardware.device == "cpu" else f"{hardware.device} with {hardware.processor}"
    threads = f"{hardware.threads} thread{'s' * (hardware.threads != 1)}"
    return f"{device}, {threads}, {hardware.precision}, {hardware.jobs} cell{'s' * (hardware.jobs != 1)} at once"
