"""The trials behind `clnlu check`."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import cast, get_args

from clnlu_bench.authoring.check import Finding
from clnlu_bench.authoring.tiny_streams import tiny_stream
from clnlu_bench.errors import FairnessError
from clnlu_bench.records.schema import CellId, Record
from clnlu_bench.records.store import RecordFolder
from clnlu_bench.running.checkpoint import pickled, unpicklable, unpickled
from clnlu_bench.running.course import Course, Standing
from clnlu_bench.running.job import Job
from clnlu_bench.running.loading import Imported, explain, imported
from clnlu_bench.running.machine import Share
from clnlu_bench.running.plan import Cell
from clnlu_bench.running.recording import make_record
from clnlu_bench.running.saved_model import load_model, save_model
from clnlu_bench.running.source_code import StrategySource
from clnlu_bench.running.worker import begin, hardware_for
from clnlu_bench.scoring.tally import main_metric
from clnlu_bench.settings import EncoderSettings, RunSettings, Settings, Setup, TrainSettings
from clnlu_bench.streams.stream import Kind
from clnlu_bench.training.state import digest, footprint

BASE_EPOCHS, LATER_EPOCHS, BATCH = 5, 12, 16
# At the word encoders' rate, a transformer collapses on some seeds.
WORD_ENCODER_LR, TRANSFORMER_LR = 0.01, 0.002
# Points by which new experiences must be scored above what no learning would give.
LEAST_GAIN = 3


def examine(source: StrategySource) -> list[Finding]:
    with imported(source) as loaded:
        kinds = loaded.declared.works_with
    findings = []
    with tempfile.TemporaryDirectory() as folder:
        for kind in kinds:
            if kind not in get_args(Kind):
                return [Finding(kind, "runs", f"`works_with` must be a tuple drawn from {get_args(Kind)}.")]
            with imported(source) as loaded:
                findings += Trial(loaded, cast(Kind, kind), Path(folder)).findings()
    return findings


class Trial:
    def __init__(self, loaded: Imported, kind: Kind, folder: Path) -> None:
        self.loaded, self.folder, self.stream = loaded, folder, tiny_stream(kind)
        self.source, self.kind, self.declared = loaded.source, kind, loaded.declared
        encoder = self._encoder()
        lr = TRANSFORMER_LR if Path(encoder.name).is_absolute() else WORD_ENCODER_LR
        base, later = (TrainSettings(epochs=each, batch_size=BATCH, lr=lr) for each in (BASE_EPOCHS, LATER_EPOCHS))
        self.cell = Cell(
            id=CellId(board="check", scenario=kind, row="checked", seed=0, split="dev"),
            stream=self.stream,
            scenario_settings=Settings(),
            strategy=self.source,
            strategy_settings={},
            setup=Setup(kind=kind, seed=0, encoder=encoder, base_train=base, train=later, keep_model=True),
            run=RunSettings(precision="float32"),
            overrides={},
            device="cpu",
        )
        self.job = Job([self.cell], ["check"], None, RecordFolder(folder), Share(1, 1))

    def _encoder(self) -> EncoderSettings:
        name = "attrnn" if self.kind == "slots" else "textcnn"
        if self.declared.encoders and name not in self.declared.encoders:
            name = next(iter(self.declared.encoders))
        if name == "transformer":
            from clnlu_bench.authoring.tiny_transformer import write_tiny_transformer

            words = (word for each in self.stream.experiences for u in each.train for word in u.text.split())
            name = str(self.folder / self.kind)
            write_tiny_transformer(Path(name), words)
        return EncoderSettings(name=name, vectors="random", vector_size=32, hidden_size=32, dropout=0.1)

    def _begin(self) -> Standing:
        return begin(self.job, self.loaded, hardware_for(self.job), shared_stages=False)

    def _run(self, *, interrupted: bool = False) -> tuple[Course, Record]:
        course = Course(self.cell, self._begin(), self.loaded.outside)
        while not course.finished:
            course.advance()
            if interrupted:
                course = Course(self.cell, unpickled(pickled(course.standing)), course.outside)
        return course, make_record(self.cell, "check", course, course.standing.sheets[0], hardware_for(self.job))

    def findings(self) -> list[Finding]:
        try:
            self.course, self.record = self._run()
        except FairnessError as error:
            return [Finding(self.kind, "keeps to the fairness rules", str(error))]
        except (Exception, SystemExit) as error:
            return [Finding(self.kind, "runs", explain(error, self.source))]
        checks: dict[str, Callable[[], str | None]] = {
            "learns": self._learns,
            "reports its size truly": self._sized,
            "repeats under a seed": self._repeats,
            "resumes": self._resumes,
            "keeps a model that loads": self._loads,
        }
        findings = [Finding(self.kind, "keeps to the fairness rules", None)]
        for name, run_check in checks.items():
            try:
                problem = run_check()
            except Exception as error:
                problem = f"{explain(error, self.source)}. See docs/strategies.md on what a strategy may keep."
            findings.append(Finding(self.kind, name, problem))
        return findings

    def _learns(self) -> str | None:
        """A tagger must beat its own base model on later experiences, and a classifier must beat guessing."""
        metric, steps = main_metric(self.record.kind), {step.step: step for step in self.record.steps}
        first = self.record.steps[0]
        later = [piece for piece in self.record.slices if (piece.learned_at or 0) > first.step]
        learned = fmean(steps[piece.learned_at or 0].slices[piece.name][metric] for piece in later)
        if self.kind == "slots":
            unlearned = fmean(first.slices[piece.name][metric] for piece in later)
        else:
            golds = [[counts.gold for counts in piece.labels_at_end.values()] for piece in later]
            unlearned = fmean(100 * max(gold) / sum(gold) for gold in golds)
        if learned >= unlearned + LEAST_GAIN:
            return None
        return (
            f"New experiences score {learned:.1f} just after they are learned, and {unlearned:.1f} without "
            "learning. See that `fit` trains, that something is trainable, and that no penalty swamps the loss."
        )

    def _sized(self) -> str | None:
        if outside := self.loaded.outside.changed():
            return (
                f"`{min(outside)}`, a global or a class attribute, changed during the run. No checkpoint or kept "
                "model can hold it. Keep state on `self`, and create lists and dicts in `__init__`."
            )
        learner = self.course.learner
        if unpicklable(learner):  # told under "resumes"
            return None
        empty = len(pickled(self._begin().learner))
        counted, held = footprint(learner).size_bytes, len(pickled(learner))
        if held > 2 * (counted + empty):
            return (
                f"It holds {held / 1e6:.2f} MB, of which only {counted / 1e6:.2f} MB can be counted. Keep tensors "
                "in attributes, and `.clone()` a slice so that the whole tensor is let go."
            )
        return None

    def _same(self, course: Course, record: Record) -> bool:
        weights, expected = course.learner.model.state_dict(), self.course.learner.model.state_dict()
        return record.slices == self.record.slices and digest(weights) == digest(expected)

    def _repeats(self) -> str | None:
        if self._same(*self._run()):
            return None
        return (
            "Two runs with one seed differ. Draw from torch's, NumPy's or Python's global generator, which are "
            "seeded, or seed your own from `learner.setup.seed`. Use no clock, and no state outside `self`."
        )

    def _resumes(self) -> str | None:
        if obstacle := unpicklable(self.course.learner):
            return f"{obstacle} cannot be pickled, so an interrupted cell starts over. Make it where it is used."
        if self._same(*self._run(interrupted=True)):
            return None
        return "A run that is restored from checkpoints ends differently. Keep all state in attributes of `self`."

    def _loads(self) -> str | None:
        path = self.folder / "model.safetensors"
        save_model(path, self.cell, self.record, self.course.learner, self.loaded)
        model = load_model(path, strategy=self.source.target)
        for piece, result in zip(self.course.slices, self.record.slices, strict=True):
            predicted = model.predict([utterance.text for utterance in piece.utterances], task=piece.name)
            expected = [[self.record.labels[label] for label in labels] for labels in result.predictions]
            if [each if self.kind == "slots" else [each] for each in predicted] != expected:
                return (
                    "A kept model predicts differently once loaded. Put all that `predict` needs in the model's "
                    "parameters and buffers, and change its structure only in `build_model` and `expand`."
                )
        return None
