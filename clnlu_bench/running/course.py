"""Takes a learner through a stream, one lesson at a time, and holds it to the fairness rules."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from clnlu_bench.errors import FairnessError
from clnlu_bench.models.examples import Examples
from clnlu_bench.records.schema import SliceResult, Step
from clnlu_bench.running.plan import Cell
from clnlu_bench.running.scorer import Scored, Scorer
from clnlu_bench.scoring.tally import Counts, headline, scores
from clnlu_bench.settings import Settings
from clnlu_bench.streams.stream import Slice
from clnlu_bench.training.labels import Labels, inputs_of
from clnlu_bench.training.learner import Learner
from clnlu_bench.training.outside import Outside
from clnlu_bench.training.state import Footprint, digest, footprint
from clnlu_bench.training.utterance_keys import Met

# A stream of more steps than this has all its slices scored only at a few spaced steps.
SHORT_STREAM, SPACED_SCORINGS = 20, 5


@dataclass
class Sheet:
    """The results of one cell, whose strategy predicts with `settings`."""

    settings: Settings
    steps: list[Step] = field(default_factory=list)
    when_learned: dict[str, dict[str, Counts]] = field(default_factory=dict)
    latest: dict[str, Scored] = field(default_factory=dict)


@dataclass
class Standing:
    """All that a checkpoint holds. `seconds` and `epochs` have an entry for each lesson of the open step."""

    learner: Learner
    labels: Labels
    sheets: list[Sheet]
    met: Met = field(default_factory=Met)
    seconds: list[float] = field(default_factory=list)
    epochs: list[int] = field(default_factory=list)


class Course:
    """A lesson is one call of `Learner.learn`. It is a whole step, unless base tasks are learned apart."""

    def __init__(self, cell: Cell, standing: Standing, outside: Outside | None = None) -> None:
        self.outside = outside or Outside()
        self.stream, self.standing, self.learner = cell.stream, standing, standing.learner
        self.experiences = self.stream.ordered(cell.id.seed)
        self.slices = self.stream.slices(cell.id.seed, cell.id.split)
        self.scorer = Scorer()
        count = len(self.experiences)
        self.first_step = count - 1 if cell.setup.train.at_once else self.stream.base - 1
        together = 1 if self.learner.strategy.per_task else self.first_step + 1
        self.lessons = [range(together), *(range(start, start + 1) for start in range(together, count))]
        later = count - 1 - self.first_step
        every = cell.run.score_every or (1 if later <= SHORT_STREAM else math.ceil(later / SPACED_SCORINGS))
        self.fully_scored = {*range(self.first_step, count, every), count - 1}

    @property
    def finished(self) -> bool:
        return self.learner.steps_done == len(self.lessons)

    def restore_inputs(self) -> None:
        """After a resume, let the tokenizer meet the past again: stored examples need their word vectors."""
        if self.learner.setup.encoder.reads_words:
            for lesson in self.lessons[: self.learner.steps_done]:
                for experience in (self.experiences[i] for i in lesson):
                    inputs_of(self.learner.model.encoder, [*experience.train, *experience.dev])

    def advance(self) -> None:
        lesson = self.lessons[self.learner.steps_done]
        self._learn(lesson)
        step = lesson[-1]
        if self.learner.strategy.per_task:
            self._score([piece for piece in self.slices if piece.task in lesson], check=step == 0)
        if step >= self.first_step:
            self._close(step)

    def _learn(self, lesson: Sequence[int]) -> None:
        standing, learner = self.standing, self.learner
        train, dev = (
            Examples.cat(
                [standing.labels.encode(learner.model.encoder, getattr(self.experiences[i], split), i) for i in lesson]
            )
            for split in ("train", "dev")
        )
        for split, examples in (("train", train), ("dev", dev)):
            texts = (each.text for i in lesson for each in getattr(self.experiences[i], split))
            standing.met.add(examples.x, texts, standing.labels.names)
        started = learner.stages.seconds()
        learner.learn(train, dev, standing.labels.names)
        standing.seconds.append(learner.stages.seconds() - started)
        standing.epochs.append(learner.epochs)

    def _state(self) -> object:
        return self.learner, list(self.outside.changed().values())

    def _score(self, pieces: list[Slice], check: bool) -> None:
        learner = self.learner
        before = digest(self._state()) if check else None
        for sheet in self.standing.sheets:
            learner.strategy.settings = sheet.settings
            sheet.latest |= self.scorer.score(learner, pieces)
        if check and digest(self._state()) != before:
            raise FairnessError(
                "Predicting changed the strategy or its model, but scoring must change nothing (rule 3). "
                "Do that work in `fit` or `after_training_exp`, where it is also timed."
            )

    def _due(self, step: int) -> list[Slice]:
        if step not in self.fully_scored:
            return [piece for piece in self.slices if piece.learned_at == step]
        # A tagger is scored on the whole test set from the start, as in the ProgModel paper.
        return [p for p in self.slices if self.stream.kind == "slots" or (p.learned_at or 0) <= step]

    def _close(self, step: int) -> None:
        standing, kind, due = self.standing, self.stream.kind, self._due(step)
        kept = self._footprint()
        if not self.learner.strategy.per_task:
            self._score(due, check=step in self.fully_scored)
        for sheet in standing.sheets:
            tallies = [(piece, sheet.latest[piece.name].tally) for piece in due]
            sheet.when_learned |= {p.name: tally.by_label for p, tally in tallies if p.learned_at == step}
            result = Step(
                step=step,
                train_seconds=round(sum(standing.seconds), 4),
                epochs=sum(standing.epochs) / len(standing.epochs),
                parameters=kept.parameters,
                model_mb=kept.size_bytes / 1e6,
                stored_examples=kept.stored_examples,
                scores=headline(kind, self.stream.base, tallies) if step in self.fully_scored else {},
                slices={piece.name: scores(kind, tally) for piece, tally in tallies},
                extras=self.learner.strategy.extras(self.learner),
            )
            sheet.steps.append(result)
        standing.seconds, standing.epochs = [], []

    def _footprint(self) -> Footprint:
        kept = footprint(self._state(), self.standing.met)
        if kept.stored_examples and self.learner.strategy.category == "rehearsal-free":
            raise FairnessError(
                f"The strategy keeps {kept.stored_examples} utterances but is declared rehearsal-free (rule 5). "
                'Let them go at the end of the step, or declare `category = "rehearsal"`.'
            )
        return kept

    def slice_results(self, sheet: Sheet) -> list[SliceResult]:
        return [
            SliceResult(
                name=piece.name,
                learned_at=piece.learned_at,
                labels_when_learned=sheet.when_learned.get(piece.name, {}),
                labels_at_end=sheet.latest[piece.name].tally.by_label,
                predictions=sheet.latest[piece.name].predictions,
                utterances=sheet.latest[piece.name].tally.by_utterance,
            )
            for piece in self.slices
        ]
