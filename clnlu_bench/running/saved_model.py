"""Kept models: one safetensors file, whose metadata says how to build the model that its tensors fill."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Literal

import safetensors.torch
import torch
from pydantic import BaseModel, ValidationError
from torch import Tensor

from clnlu_bench import pretrained, registry
from clnlu_bench.data.tokens import tokenize
from clnlu_bench.errors import ClnluError, first_problem, unknown
from clnlu_bench.files import atomic_file
from clnlu_bench.models.encoder import checks
from clnlu_bench.models.growing import load_grown
from clnlu_bench.models.numerics import precision
from clnlu_bench.records.schema import Record
from clnlu_bench.running import machine
from clnlu_bench.running.loading import Imported, imported
from clnlu_bench.running.own_code import OwnCode
from clnlu_bench.running.plan import Cell
from clnlu_bench.running.source_code import StrategySource
from clnlu_bench.settings import Setup
from clnlu_bench.training.inference import predict_all
from clnlu_bench.training.learner import Learner
from clnlu_bench.training.stages import Stages
from clnlu_bench.training.stock_plugin import StockPlugin

METADATA_KEY = "clnlu-bench"


class Manifest(BaseModel):
    """`split_on_spaces` says that the training data's words were split so, and not by `tokenize`.

    Without `encoder_checked`, the model was trained on its checkpoint and tokenizer as they came, and needs them so.
    """

    format_version: Literal[1] = 1
    strategy: str
    strategy_settings: dict[str, Any]
    setup: Setup
    precision: str
    lessons: int
    labels: list[str]
    tasks: list[str]
    split_on_spaces: bool
    encoder_checked: bool = False


def save_model(path: Path, cell: Cell, record: Record, learner: Learner, loaded: Imported) -> None:
    encoder = cell.setup.encoder
    source = pretrained.source_of(encoder)
    if source and "@" not in source and not Path(source).exists():
        pinned = f"{source}@{record.encoder.revision}"
        encoder = encoder.model_copy(update={"vectors" if encoder.reads_words else "name": pinned})
    tagged = [u for u in cell.stream.experiences[0].train[:1000] if u.tokens]
    by_spaces, by_rule = (sum(tuple(cut(u.text)) == u.tokens for u in tagged) for cut in (str.split, tokenize))
    stock = isinstance(learner.strategy, StockPlugin)  # its plugin has no part in prediction
    manifest = Manifest(
        strategy="finetune" if stock else cell.strategy.name,
        strategy_settings={} if stock else loaded.make(cell.strategy_settings).settings.public(),
        setup=cell.setup.model_copy(update={"encoder": encoder}),
        precision=record.hardware.precision,
        lessons=learner.steps_done,
        labels=record.labels,
        tasks=record.order if record.kind == "tasks" else [],
        split_on_spaces=by_spaces > by_rule,
        encoder_checked=True,
    )
    tensors = {name: tensor.contiguous().clone() for name, tensor in learner.model.state_dict().items()}
    with atomic_file(path) as file:
        file.write(safetensors.torch.save(tensors, {METADATA_KEY: manifest.model_dump_json()}))


class SavedModel:
    """A model that `--keep-model` kept."""

    def __init__(self, manifest: Manifest, learner: Learner, code: OwnCode) -> None:
        self.labels, self.tasks = manifest.labels, manifest.tasks
        self._manifest, self._learner, self._code = manifest, learner, code

    def words(self, text: str) -> list[str]:
        """The words of a text, as a tagger tags them."""
        return text.split() if self._manifest.split_on_spaces else tokenize(text)

    def predict(self, texts: Sequence[str] | Sequence[Sequence[str]], task: str | None = None) -> list[Any]:
        """An intent for each text or, from a tagger, a list of tags. A tagger also takes lists of words."""
        if isinstance(texts, str):
            raise ClnluError("`predict` takes a list of texts, not one text.")
        if self.tasks and task not in self.tasks:
            raise unknown("task", str(task), self.tasks)
        learner, encoder = self._learner, self._learner.model.encoder
        if encoder.per_word:
            texts = [self.words(text) if isinstance(text, str) else text for text in texts]
        with checks(self._manifest.encoder_checked):
            x = encoder.tokenize(texts).to(learner.device)
        t = torch.full_like(x[:, 0], self.tasks.index(task) if task and self.tasks else 0)
        native = learner.device.type == "cuda" or machine.processor()[1]
        # A user's strategy may import its helpers as late as this.
        imports = nullcontext() if self._code.source.is_built_in else self._code.active()
        with imports, precision(self._manifest.precision if native else "float32"):
            ids = predict_all(partial(learner.strategy.predict, learner.model), x, t)
        names = [[self.labels[label] for label in labels] for labels in ids]
        return names if encoder.per_word else [name for (name,) in names]


def _migrated(manifest: Manifest, tensors: dict[str, Tensor], loaded: Imported) -> tuple[Manifest, dict[str, Tensor]]:
    """Under protocol 1, IOB decoding was a strategy's setting, and its table of transitions part of the model."""
    if "iob" not in manifest.strategy_settings.keys() - loaded.declared.Settings.model_fields.keys():
        return manifest, tensors
    settings = dict(manifest.strategy_settings)
    decoding = "iob" if settings.pop("iob") and manifest.setup.kind == "slots" else "greedy"
    changes = {"strategy_settings": settings, "setup": manifest.setup.model_copy(update={"decoding": decoding})}
    return manifest.model_copy(update=changes), {name: each for name, each in tensors.items() if name != "head.allowed"}


def load_model(path: str | Path, *, strategy: str | None = None, device: str = "cpu") -> SavedModel:
    """Open a kept model: its file, or a folder that holds just one.

    A model file never chooses what code runs, so an unregistered strategy's file must be given as `strategy`.
    """
    files = sorted(Path(path).rglob("*.safetensors")) if Path(path).is_dir() else [Path(path)]
    if len(files) != 1:
        raise ClnluError(f"{path} holds {len(files)} kept models: name the file of one.")
    try:
        with safetensors.safe_open(files[0], "pt") as file:
            manifest = Manifest.model_validate_json((file.metadata() or {}).get(METADATA_KEY, "{}"))
    except (OSError, safetensors.SafetensorError) as error:
        raise ClnluError(f"Cannot read the model {files[0]}: {error}") from error
    except ValidationError as error:
        raise ClnluError(f"{files[0]} is not a model that this release reads ({first_problem(error)}).") from error
    if strategy is None and manifest.strategy not in registry.strategies():
        raise ClnluError(f"This model was trained by {manifest.strategy}: pass that as `strategy=`.")
    source = StrategySource.find(strategy or manifest.strategy, Path())
    with imported(source) as loaded, checks(manifest.encoder_checked), torch.random.fork_rng(devices=[]):
        stages = Stages(None, torch.device(device))
        manifest, tensors = _migrated(manifest, safetensors.torch.load_file(files[0]), loaded)
        made = loaded.make(manifest.strategy_settings)
        learner = Learner(strategy=made, setup=manifest.setup, stages=stages)
        for learner.steps_done in range(1, manifest.lessons):
            made.expand(learner)
            learner.model.to(device)
        load_grown(learner.model, tensors)
        learner.take_labels(manifest.labels)
        learner.model.to(device).eval()
    return SavedModel(manifest, learner, loaded.code)
