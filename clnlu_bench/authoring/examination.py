"""What `clnlu check` does in its worker."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from clnlu_bench.authoring.check import Finding
from clnlu_bench.authoring.tiny_streams import tiny_stream
from clnlu_bench.boards.cells import Cell
from clnlu_bench.boards.setup import Setup
from clnlu_bench.boards.source_code import StrategySource
from clnlu_bench.errors import ClnluError, FairnessError
from clnlu_bench.files import atomic_file
from clnlu_bench.problems.problem import problems
from clnlu_bench.records.schema import CellId, Hardware, Record
from clnlu_bench.running import checkpoint
from clnlu_bench.running.experiment import Experiment
from clnlu_bench.running.recording import make_record
from clnlu_bench.settings import EncoderSettings, RunSettings, TrainSettings
from clnlu_bench.training.continual_model import ContinualModel
from clnlu_bench.training.footprint import digest, footprint
from clnlu_bench.training.loading import Imported, explain, imported

HARDWARE = Hardware(device="cpu", processor="", threads=1, precision="float32", jobs=1)
BASE_EPOCHS, LATER_EPOCHS, BATCH = 5, 12, 16
# At the word encoders' rate, a transformer collapses on some seeds.
WORD_ENCODER_LR, TRANSFORMER_LR = 0.01, 0.002
# Points by which new experiences must be scored above what no learning would give.
LEAST_GAIN = 3


def examine(source: StrategySource) -> list[Finding]:
    with imported(source) as loaded:
        kinds = loaded.declared.works_with or [
            n for n, p in problems().items() if p.task_known or not loaded.declared.per_task
        ]
    findings = []
    with tempfile.TemporaryDirectory() as folder:
        for kind in kinds:
            if kind not in problems():
                return [Finding(kind, "runs", f"`works_with` must be a tuple drawn from {tuple(problems())}.")]
            with imported(source) as loaded:
                findings += Examination(loaded, kind, Path(folder)).findings()
    return findings


class Examination:
    def __init__(self, loaded: Imported, kind: str, folder: Path) -> None:
        self.loaded, self.folder, self.stream = loaded, folder, tiny_stream(kind)
        self.source, self.kind, self.declared = loaded.source, kind, loaded.declared
        encoder = self._encoder()
        lr = TRANSFORMER_LR if Path(encoder.name).is_absolute() else WORD_ENCODER_LR
        base, later = (TrainSettings(epochs=each, batch_size=BATCH, lr=lr) for each in (BASE_EPOCHS, LATER_EPOCHS))
        self.cell = Cell(
            id=CellId(board="check", scenario=kind, row="checked", seed=0, split="dev"),
            stream=self.stream,
            scenario_settings={},
            strategy=self.source,
            strategy_settings={},
            setup=Setup(kind=kind, seed=0, encoder=encoder, base_train=base, train=later, keep_model=True),
            run=RunSettings(),
            overrides={},
            device="cpu",
        )

    def _encoder(self) -> EncoderSettings:
        name = "attrnn" if self.stream.problem.per_word else "textcnn"
        if self.declared.encoders and name not in self.declared.encoders:
            name = next(iter(self.declared.encoders))
        if name in ("transformer", "decoder"):
            from clnlu_bench.authoring.tiny_transformer import write_tiny_decoder, write_tiny_transformer

            words = (word for each in self.stream.experiences for u in each.train for word in u.text.split())
            write = write_tiny_decoder if name == "decoder" else write_tiny_transformer
            write(Path(name := str(self.folder / self.kind)), words)
        return EncoderSettings(name=name, vectors="random", vector_size=32, hidden_size=32, dropout=0.1)

    def _begin(self) -> Experiment:
        return Experiment([self.cell], self.loaded, HARDWARE, shares_stages=False)

    def _run(self, *, interrupted: bool = False) -> tuple[Experiment, Record]:
        experiment = self._begin()
        while not experiment.finished:
            experiment.advance()
            if interrupted:
                content, experiment = checkpoint.snapshot(experiment), self._begin()
                checkpoint.resume(experiment, content)
        return experiment, make_record(experiment, 0, "check")

    def findings(self) -> list[Finding]:
        try:
            self.experiment, self.record = self._run()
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
        if left_out := ", ".join(f"`{name}`" for name in self.experiment.model.to_file().manifest.left_out):
            findings[-1] = replace(findings[-1], note=f"A kept model cannot learn on: its file cannot hold {left_out}.")
        return findings

    def _learns(self) -> str | None:
        """A tagger must beat its own base model on later experiences, and a classifier must beat guessing."""
        metric, first = self.record.problem.main.name, self.record.steps[0].step
        later = [piece for piece in self.record.slices if (piece.learned_at or 0) > first]
        learned = fmean(piece.scores[piece.learned_at or 0][metric] for piece in later)
        if self.record.problem.per_word:
            unlearned = fmean(piece.scores[first][metric] for piece in later)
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
        if outside := self.loaded.global_state.changed():
            return (
                f"`{min(outside)}`, a global or a class attribute, changed during the run. No checkpoint or kept "
                "model can hold it. Keep state on `self`, and create lists and dicts in `__init__`."
            )
        learner = self.experiment.model.learner
        try:
            empty, held = (len(checkpoint.pickled(each)) for each in (self._begin().model.learner, learner))
        except Exception:  # told under "resumes"
            return None
        counted = footprint(learner).size_bytes
        if held > 2 * (counted + empty):
            return (
                f"It holds {held / 1e6:.2f} MB, of which only {counted / 1e6:.2f} MB can be counted. Keep tensors "
                "in attributes, and `.clone()` a slice so that the whole tensor is let go."
            )
        return None

    def _same(self, experiment: Experiment, record: Record) -> bool:
        weights, expected = (each.model.learner.model.state_dict() for each in (experiment, self.experiment))
        return record.slices == self.record.slices and digest(weights) == digest(expected)

    def _repeats(self) -> str | None:
        if self._same(*self._run()):
            return None
        return (
            "Two runs with one seed differ. Draw from torch's, NumPy's or Python's global generator, which are "
            "seeded, or seed your own from `learner.setup.seed`. Use no clock, and no state outside `self`."
        )

    def _resumes(self) -> str | None:
        try:
            checkpoint.snapshot(self.experiment)
        except ClnluError as obstacle:
            return f"{obstacle}, so an interrupted cell starts over. Make it where it is used, or keep it on `self`."
        if self._same(*self._run(interrupted=True)):
            return None
        return "A run that is restored from checkpoints ends differently. Keep all state in attributes of `self`."

    def _loads(self) -> str | None:
        with atomic_file(path := self.folder / "model.safetensors") as file:
            file.write(self.experiment.model.to_file().to_bytes())
        model = ContinualModel.load(path, strategy=self.source.target)
        for piece, result in zip(self.experiment.slices, self.record.slices, strict=True):
            frames = model.frames([utterance.text for utterance in piece.utterances], task=piece.name)
            if frames != list(model.problem.frames(result.predictions, self.record.labels)):
                return (
                    "A kept model predicts differently once loaded. Put all that `predict` needs in the model's "
                    "parameters and buffers, and change its structure only in `build_model` and `expand`."
                )
        return None
