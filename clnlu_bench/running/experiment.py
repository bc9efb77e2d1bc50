"""Takes a model through a stream, scores it on the way, and holds it to the fairness rules."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from clnlu_bench.boards.cells import Cell
from clnlu_bench.boards.source_code import engine_code
from clnlu_bench.errors import FairnessError
from clnlu_bench.problems.tally import Counts
from clnlu_bench.records.curves import Epoch
from clnlu_bench.records.schema import Hardware, Step
from clnlu_bench.running.scorer import Scored, Scorer
from clnlu_bench.streams.step_confidence import confidence_figures
from clnlu_bench.streams.stream import Slice
from clnlu_bench.training.continual_model import ContinualModel
from clnlu_bench.training.footprint import Footprint, digest, footprint
from clnlu_bench.training.loading import Imported
from clnlu_bench.training.manifest import Manifest
from clnlu_bench.training.seen import SeenUtterances
from clnlu_bench.training.stages import Stages
from clnlu_bench.training.strategy_code import StrategyCode

# A stream of more steps than this has all its slices scored only at a few spaced steps.
SHORT_STREAM, SPACED_SCORINGS = 20, 5
OUT_OF_SCOPE = "(out of scope)"


@dataclass
class Results:
    """What one cell has scored so far. The mappings go by the name of a slice."""

    steps: list[Step] = field(default_factory=list)
    epochs: list[Epoch] = field(default_factory=list)
    scores: dict[str, dict[int, dict[str, float]]] = field(default_factory=dict)
    when_learned: dict[str, dict[str, Counts]] = field(default_factory=dict)
    latest: dict[str, Scored] = field(default_factory=dict)
    out_of_scope: list[float] = field(default_factory=list)


class Experiment:
    """One training, for `cells` that differ only in how they predict.

    `arrivals` are the experiences that each call of `learn` gets. A call is a whole step, unless base tasks are
    learned apart: until the step ends, `costs` holds the seconds and epochs of its calls.
    """

    def __init__(
        self, cells: Sequence[Cell], loaded: Imported, hardware: Hardware, *, shares_stages: bool = True
    ) -> None:
        self.cells, self.hardware, cell = cells, hardware, cells[0]
        context = f"{engine_code()} {cell.encoder_revision()} {hardware}" if shares_stages else None
        stages = Stages(
            context, torch.device(cell.device), StrategyCode(cell.strategy.code, cell.strategy.foreign_files)
        )
        manifest = Manifest(
            strategy=cell.strategy.name,
            strategy_settings=dict(cell.strategy_settings),
            setup=cell.setup,
            precision=hardware.precision,
        )
        self.model = ContinualModel(loaded, manifest, stages)
        self.model.learner.curves.scores_dev = cell.run.dev_curve
        self.settings = [loaded.make(each.strategy_settings).settings for each in cells]
        self.results, self.costs = [Results() for _ in cells], list[tuple[float, int]]()
        self.scorer, self.seen = Scorer(), SeenUtterances()
        self.stream, self.experiences = cell.stream, cell.stream.ordered(cell.id.seed)
        self.slices = self.stream.slices(cell.id.seed, cell.id.split)
        self.out_of_scope = Slice(OUT_OF_SCOPE, self.stream.out_of_scope.get(cell.id.split, ()), None)
        count = len(self.experiences)
        self.first_step = count - 1 if cell.setup.train.at_once else self.stream.base - 1
        together = 1 if loaded.declared.per_task else self.first_step + 1
        self.arrivals = [range(together), *(range(start, start + 1) for start in range(together, count))]
        later = count - 1 - self.first_step
        every = cell.run.score_every or (1 if later <= SHORT_STREAM else math.ceil(later / SPACED_SCORINGS))
        self.fully_scored = {*range(self.first_step, count, every), count - 1}

    @property
    def finished(self) -> bool:
        return self.model.learner.steps_done == len(self.arrivals)

    def advance(self) -> None:
        arrival = self.arrivals[self.model.learner.steps_done]
        arrived, step = [self.experiences[i] for i in arrival], arrival[-1]
        if self.model.learner.strategy.category != "bound":  # a bound sees the slots of all types
            arrived = [replace(e, train=e.marked(e.train), dev=e.marked(e.dev)) for e in arrived]
        learned = self.model.learn({e.name: e.train for e in arrived}, {e.name: e.dev for e in arrived})
        self.seen.add(learned.inputs, self.model.labels)
        self.costs.append((learned.seconds, learned.epochs))
        for results in self.results:
            results.epochs += [Epoch(step=step, figures=each) for each in learned.curves or [{}]]
        if self.model.learner.strategy.per_task:
            self._score([piece for piece in self.slices if piece.task in arrival], check=step == 0)
        if step >= self.first_step:
            self._close(step)

    def reread_past(self) -> None:
        """After a resume, so that stored utterances are known again, and their words have vectors."""
        for arrival in self.arrivals[: self.model.learner.steps_done]:
            for experience in (self.experiences[i] for i in arrival):
                self.seen.add(self.model.tokenize([*experience.train, *experience.dev]), self.model.labels)

    def _state(self) -> object:
        return self.model.learner, list(self.model.imported.global_state.changed().values())

    def _score(self, pieces: list[Slice], check: bool) -> None:
        before = digest(self._state()) if check else None
        for settings, results in zip(self.settings, self.results, strict=True):
            self.model.learner.strategy.settings = settings
            results.latest |= self.scorer.score(self.model, pieces)
        if check and digest(self._state()) != before:
            raise FairnessError(
                "Predicting changed the strategy or its model, but scoring must change nothing (rule 3). "
                "Do that work in `fit` or `after_training_exp`, where it is also timed."
            )

    def _due(self, step: int) -> list[Slice]:
        """Slices are scored before they arrive too, for forward transfer, unless that needs their task's head."""
        ahead = not self.stream.problem.task_known
        if step not in self.fully_scored:
            return [piece for piece in self.slices if piece.learned_at in (step, step + ahead)]
        return [piece for piece in self.slices if ahead or self.stream.counts(piece, step)]

    def _close(self, step: int) -> None:
        learner, problem, due, kept = self.model.learner, self.stream.problem, self._due(step), self._footprint()
        if not learner.strategy.per_task:
            is_last = self.finished and bool(self.out_of_scope.utterances)
            self._score([*due, *[self.out_of_scope] * is_last], check=step in self.fully_scored)
        for results in self.results:
            for piece in due:
                tally = results.latest[piece.name].tally
                results.scores.setdefault(piece.name, {})[step] = problem.scores(tally)
                if piece.learned_at == step:
                    results.when_learned[piece.name] = tally.by_label
            tallies = [
                (piece.task, results.latest[piece.name].tally) for piece in due if self.stream.counts(piece, step)
            ]
            figures = Step(
                step=step,
                train_seconds=round(sum(seconds for seconds, _ in self.costs), 4),
                epochs=sum(epochs for _, epochs in self.costs) / len(self.costs),
                parameters=kept.parameters,
                model_mb=kept.size_bytes / 1e6,
                stored_examples=kept.stored_examples,
                scores=problem.headline(tallies, self.stream.base) if step in self.fully_scored else {},
                confidence=self._confidence(results, due, step) if step in self.fully_scored else {},
                extras=learner.strategy.extras(learner),
            )
            results.steps.append(figures)
        self.costs = []

    def _confidence(self, results: Results, due: list[Slice], step: int) -> dict[Any, float]:
        labels, latest = self.model.labels, results.latest
        if OUT_OF_SCOPE in latest:
            results.out_of_scope = latest[OUT_OF_SCOPE].confidences
        frames = self.stream.problem.frames
        predicted = [(p, [*frames(latest[p.name].predictions, labels, latest[p.name].confidences)]) for p in due]
        return confidence_figures(self.stream, step, labels, predicted, results.out_of_scope)

    def _footprint(self) -> Footprint:
        kept = footprint(self._state(), self.seen)
        if kept.stored_examples and self.model.learner.strategy.category == "rehearsal-free":
            raise FairnessError(
                f"The strategy keeps {kept.stored_examples} utterances but is declared rehearsal-free (rule 5). "
                'Let them go at the end of the step, or declare `category = "rehearsal"`.'
            )
        return kept
