"""The one model that learns, predicts, saves and loads, whether for a board's cell, a check or a user."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch

from clnlu_bench import pretrained, registry
from clnlu_bench.boards.cells import anchored
from clnlu_bench.boards.setup import section, setup_of
from clnlu_bench.boards.source_code import StrategySource
from clnlu_bench.data.relabelling import Relabelling
from clnlu_bench.data.utterance import Utterance
from clnlu_bench.data.words import tokenize
from clnlu_bench.errors import ClnluError, unknown
from clnlu_bench.files import atomic_file
from clnlu_bench.models.decoding import Decoder
from clnlu_bench.models.encoder import checks
from clnlu_bench.models.examples import Examples
from clnlu_bench.models.numerics import has_bfloat16, precision
from clnlu_bench.models.tokens import Text, Tokens
from clnlu_bench.problems.frame import Frame
from clnlu_bench.settings import flatten
from clnlu_bench.training.folding import fold
from clnlu_bench.training.footprint import reachable
from clnlu_bench.training.labelling import labelled
from clnlu_bench.training.learner import Learner
from clnlu_bench.training.loading import Imported, explain, imported
from clnlu_bench.training.manifest import FORMAT_VERSION, Manifest, model_path
from clnlu_bench.training.model_file import ModelFile
from clnlu_bench.training.prediction import Predicted, predicted
from clnlu_bench.training.stages import Stages
from clnlu_bench.training.stock_plugin import StockPlugin

# Where tasks are known, utterances come under the names of their tasks.
Data = Sequence[Utterance] | Mapping[str, Sequence[Utterance]]
PLAIN_STRATEGY = "clnlu_bench.training.strategy:Strategy"
LEAST_CONFIDENCES = 100

log = logging.getLogger(__name__)


class Learned(NamedTuple):
    """What a step cost, its training and dev utterances, and the figures of each epoch."""

    seconds: float
    epochs: int
    inputs: Tokens
    curves: list[dict[str, float]]


class ContinualModel:
    """A strategy with its network, its labels and all else that it keeps. Make one with `new` or `load`."""

    _is_torn = False

    def __init__(self, strategy: Imported, manifest: Manifest, stages: Stages) -> None:
        self.imported, self.manifest, self.problem = strategy, manifest, manifest.setup.problem
        with self._active():
            made = strategy.make(manifest.strategy_settings)
            self.learner = Learner(strategy=made, setup=manifest.setup, stages=stages)

    @classmethod
    def new(
        cls,
        problem: str,
        strategy: str,
        settings: Mapping[str, Any] | None = None,
        *,
        base_settings: Mapping[str, Any] | None = None,
        seed: int = 0,
        device: str = "cpu",
    ) -> Self:
        """`strategy` is a registered name, a `.py` file or an import path. `settings` are keyed as for `--set`.

        The base stage takes its `train.*` from `base_settings`, if those are given.
        """
        values, source = anchored(flatten(settings or {}), Path()), StrategySource.find(strategy, Path())
        setup, run = setup_of(problem, seed, values if base_settings is None else flatten(base_settings), values)
        device = _chosen(device)
        manifest = Manifest(
            strategy=source.name,
            strategy_settings=section(values, ""),
            setup=setup.model_copy(update={"keep_model": True}),
            precision=run.precision_given(has_bfloat16(device)),
        )
        with imported(source) as loaded:
            loaded.refuse_misfit(setup, source.name)
            return cls(loaded, manifest, Stages(None, torch.device(device)))

    @classmethod
    def load(cls, path: str | Path, *, strategy: str | None = None, device: str = "cpu") -> Self:
        """Open a model's file, or a folder that holds just one.

        A model file never chooses what code runs, so an unregistered strategy's file must be given as `strategy`.
        """
        path, device = model_path(path), _chosen(device)
        file = ModelFile.read(path)
        named = file.manifest.strategy
        is_unregistered = named and named not in registry.strategies()
        if is_unregistered and not strategy:
            raise ClnluError(f"This model was trained by {named}: pass that as --strategy, or `strategy=`.")
        source = StrategySource.find((strategy if is_unregistered else named) or PLAIN_STRATEGY, Path())
        with imported(source) as loaded, torch.random.fork_rng(devices=[]):
            file = file.migrated(loaded.declared.Settings.model_fields)
            file.manifest.strategy = named and source.name
            file.manifest.precision = file.manifest.precision if has_bfloat16(device) else "float32"
            model = cls(loaded, file.manifest, Stages(None, torch.device(device)))
            try:
                model.restore(file)
            except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
                raise ClnluError(
                    f"{path} is damaged, or does not fit its strategy: {explain(error, source)}"
                ) from error
        return model

    @property
    def labels(self) -> list[str]:
        return self.learner.labels

    @property
    def tasks(self) -> list[str]:
        return self.learner.tasks

    def learn(self, train: Data, dev: Data = ()) -> Learned:
        """One step. The first is the base stage."""
        if lacking := ", ".join(self.manifest.left_out):
            raise ClnluError(f"This model cannot learn on: its file lacks {lacking}.")
        learner, train, dev = self.learner, self._by_task(train), self._by_task(dev)
        if not train:
            raise ClnluError("There are no training utterances.")
        if not self._is_torn and (again := train.keys() & set(self.tasks)):
            raise ClnluError(f"The task {min(again)!r} has been learned already, and a task is learned once.")
        if len(train) > 1 and learner.strategy.per_task:
            raise ClnluError("This strategy learns each task apart: give it one task at a time.")
        if strays := dev.keys() - train.keys():
            raise ClnluError(f"The task {min(strays)!r} has dev data, but no training data.")
        if not learner.steps_done:
            first = next(iter(train.values()))[:1000]
            by_spaces, by_rule = (sum(tuple(cut(u.text)) == u.tokens for u in first) for cut in (str.split, tokenize))
            self.manifest.split_on_spaces = by_spaces > by_rule
        with self._active():
            labels, tasks = {name: number for number, name in enumerate(self.labels)}, [*self.tasks, *train]
            examples = [self._examples(each, labels, tasks) for each in (train, dev)]
            learner.labels, learner.tasks = list(labels), tasks * self.problem.task_known  # the data has proved sound
            started = learner.stages.seconds()
            self._is_torn = True
            learner.learn(*examples)
            self._is_torn = False
            seconds = learner.stages.seconds() - started
        self._give_decoder()
        if self.manifest.setup.keep_model and "intent" in self.problem.targets:
            self._renew_threshold(dev)
        return Learned(seconds, learner.epochs, Tokens.cat([each.x for each in examples]), learner.curves.take())

    def relabel(self, change: Relabelling) -> None:
        """Rename, merge or retire labels. `manifest.relabelling` then brings data with the old ones up to date."""
        relabelling = self.manifest.relabelling.then(change)
        fold(self.learner, change)
        self.manifest.relabelling = relabelling
        self._give_decoder()

    def frames(self, utterances: Sequence[Text | Utterance], task: str | None = None) -> list[Frame]:
        """A frame for each text or utterance. A tagger also takes lists of words."""
        if isinstance(utterances, str):
            raise ClnluError("Give a list of texts, not one text.")
        if not self.learner.steps_done:
            raise ClnluError("This model has learned nothing yet.")
        if self.problem.task_known and task not in self.tasks:
            raise unknown("task", str(task), self.tasks)
        numbered, confidences = self.decide(self.tokenize(utterances), self.tasks.index(str(task)) if self.tasks else 0)
        return list(self.problem.frames(numbered, self.labels, confidences))

    def predict(self, texts: Sequence[Text | Utterance], task: str | None = None) -> list[Any]:
        """`frames` as bare labels: for each text an intent, a list of tags, or the pair of them."""
        frames = self.frames(texts, task)
        if self.problem.is_joint:
            return [(each.intent, list(each.tags or ())) for each in frames]
        return [list(each.tags or ()) if self.problem.per_word else each.intent for each in frames]

    def words(self, text: str) -> list[str]:
        """The words of a text, as a tagger tags them."""
        return text.split() if self.manifest.split_on_spaces else tokenize(text)

    def tokenize(self, utterances: Sequence[Text | Utterance]) -> Tokens:
        per_word = self.problem.per_word
        texts = [((u.tokens if per_word else None) or u.text) if isinstance(u, Utterance) else u for u in utterances]
        if per_word:
            texts = [tuple(self.words(each) if isinstance(each, str) else each) for each in texts]
        with checks(self.manifest.encoder_checked):
            return self.learner.model.encoder.tokenize(texts)

    def decide(self, x: Tokens, task: int) -> Predicted:
        with self._active():
            return predicted(self.learner, x, task)

    def save(self, path: str | Path) -> None:
        file = self.to_file()
        if file.manifest.left_out:
            log.warning(
                "%s cannot hold %s. It predicts without that, and cannot learn on.",
                path,
                ", ".join(file.manifest.left_out),
            )
        with atomic_file(Path(path)) as target:
            target.write(file.to_bytes())

    def to_file(self) -> ModelFile:
        strategy, setup = self.learner.strategy, self.manifest.setup
        stated: dict[str, Any] = {"strategy_settings": strategy.settings.model_dump(mode="json")}
        if isinstance(strategy, StockPlugin):  # its plugin has no part in prediction
            stated = {"strategy": None, "strategy_settings": {}, "left_out": [strategy.settings.plugin]}
        elif strategy.category != "rehearsal-free" or any(isinstance(each, Tokens) for each in reachable(self.learner)):
            stated["holds_utterances"] = True
        if source := pretrained.source_of(setup.encoder):
            stated["encoder_revision"] = pretrained.locate(source).revision
        stated["setup"] = setup.model_copy(update={"encoder": pretrained.pinned(setup.encoder)})
        file = ModelFile.of(self.learner, self.manifest.model_copy(update=stated | {"format_version": FORMAT_VERSION}))
        with self._active():
            file.manifest.left_out.extend(self.imported.global_state.changed())
        return file

    def restore(self, file: ModelFile) -> None:
        """Take on a file's state. This model must have learned nothing."""
        self.manifest.split_on_spaces = file.manifest.split_on_spaces
        self.manifest.dev_confidences = file.manifest.dev_confidences
        with self._active():
            file.fill(self.learner)
            if self.manifest.setup.encoder.reads_words:  # it finds vectors only for the words that it has read
                for stored in [each for each in reachable(self.learner) if isinstance(each, Tokens)]:
                    self.tokenize(list(stored.texts))
        self._give_decoder()

    def _renew_threshold(self, dev: Mapping[str, Sequence[Utterance]]) -> None:
        """A small step's confidences are topped up with those before it."""
        new = [frame.confidence for task, part in dev.items() for frame in self.frames(part, task)]
        self.manifest.dev_confidences = (new + self.manifest.dev_confidences)[: max(len(new), LEAST_CONFIDENCES)]

    def _give_decoder(self) -> None:
        self.learner.model.board_decoder = Decoder(self.labels, self.manifest.setup.decoding == "iob")

    def _by_task(self, data: Data) -> Mapping[str, Sequence[Utterance]]:
        is_by_name = isinstance(data, Mapping) and all(isinstance(task, str) for task in data)
        if data and self.problem.task_known and not is_by_name:
            raise ClnluError('Where the task is known, give the utterances by task: {"name": utterances}.')
        return {task: part for task, part in (data if isinstance(data, Mapping) else {"": data}).items() if part}

    def _examples(self, data: Mapping[str, Sequence[Utterance]], labels: dict[str, int], tasks: list[str]) -> Examples:
        parts = [(part, tasks.index(task)) for task, part in data.items()] or [((), 0)]
        return Examples.cat([labelled(self.problem, part, self.tokenize(part), labels, task) for part, task in parts])

    @contextmanager
    def _active(self) -> Iterator[None]:
        if self._is_torn:
            raise ClnluError("A step of this model failed or was stopped halfway. Load it again from its last file.")
        with self.imported.active(), precision(self.manifest.precision), checks(self.manifest.encoder_checked):
            yield


def _chosen(device: str) -> str:
    return device if device != "auto" else "cuda" if torch.cuda.is_available() else "cpu"


load_model = ContinualModel.load
