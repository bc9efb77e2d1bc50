"""`train` and `update`: a model's first step, and each later one."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from clnlu_bench import registry
from clnlu_bench.boards.own_board import own_settings
from clnlu_bench.data.parsing import ParsedRow
from clnlu_bench.data.reading import Data
from clnlu_bench.data.relabelling import Relabelling, label_names
from clnlu_bench.errors import ClnluError
from clnlu_bench.keeping.description import describe_model
from clnlu_bench.keeping.labelled_data import by_task, labelled_rows, readable, up_to_date
from clnlu_bench.settings import flatten
from clnlu_bench.streams.own_data import trainable
from clnlu_bench.streams.own_split import with_splits
from clnlu_bench.training.continual_model import ContinualModel
from clnlu_bench.training.manifest import FEWEST_CONFIDENCES, Manifest, model_path

SAMPLED_TEXTS = 3000

log = logging.getLogger(__name__)


def train(
    data: Data,
    out: str | Path,
    *,
    strategy: str,
    settings: Mapping[str, Any] | None = None,
    rename: Sequence[str] = (),
    retire: Sequence[str] = (),
    seed: int = 0,
    device: str = "auto",
    **options: Any,
) -> dict[str, Any]:
    """Learn the first step, with the settings that `run` gives that row on such data, and describe the model.

    `options` are `task_column`, `task_unknown`, `skip_unusable`, `split_seed` and the fields of `ReadOptions`.
    """
    _check_target(Path(out))
    rows, problem = labelled_rows(data, options)
    sample = [row.utterance.text for row in rows[:: 1 + len(rows) // SAMPLED_TEXTS]]
    shared, picked = own_settings(problem.name, sample, [strategy], flatten(settings or {}))
    ((name, row),) = picked.items()
    values = shared | row.settings | {"train.at_once": False}
    model = ContinualModel.new(
        problem.name, row.strategy or name, values, base_settings=shared, seed=seed, device=device
    )
    model.manifest.relabelling = Relabelling.parse(rename, retire, label_names(row.utterance for row in rows))
    return _learn(model, rows, Path(out), options)


def update(
    model: str | Path,
    data: Data | None,
    out: str | Path,
    *,
    rename: Sequence[str] = (),
    retire: Sequence[str] = (),
    strategy: str | None = None,
    device: str = "auto",
    **options: Any,
) -> dict[str, Any]:
    """Change labels, learn one more step, and describe the new model. With no `data`, only labels change."""
    path = model_path(model)
    manifest = Manifest.read(path)
    _check_target(Path(out), path)
    if lacking := ", ".join(manifest.left_out):
        raise ClnluError(f"{path} can predict, but cannot be updated: it lacks {lacking}. Make a model with `train`.")
    if strategy and manifest.strategy in registry.strategies() and strategy != manifest.strategy:
        raise ClnluError(f"A model keeps its strategy, and that of {path} is {manifest.strategy}.")
    if data is None and not (rename or retire):
        raise ClnluError("There is nothing to do: give --data, --rename or --retire.")
    rows = [] if data is None else labelled_rows(data, options, manifest.setup.problem)[0]
    known = {*manifest.label_names, *manifest.relabelling.names, *label_names(r.utterance for r in rows)}
    change = Relabelling.parse(rename, retire, known)
    loaded = ContinualModel.load(path, strategy=strategy, device=device)
    loaded.relabel(change)
    return _learn(loaded, rows, Path(out), options)


def _learn(model: ContinualModel, rows: Sequence[ParsedRow], out: Path, options: Mapping[str, Any]) -> dict[str, Any]:
    """A tenth is dev data, unless the file marks some. What it marks as test data is left out."""
    if held := sum(row.split == "test" for row in rows):
        log.info("Left out %d test utterances.", held)
    usable = readable(model, up_to_date(rows, model.manifest.relabelling), options.get("skip_unusable", False))
    split = list(trainable(with_splits(usable, options.get("split_seed", 0), ["dev"])))
    train, dev = (by_task(row for row in split if row.split == name) for name in ("train", "dev"))
    if rows and not train:
        raise ClnluError("No utterance is left to train on.")
    torch.set_flush_denormal(True)  # as in a board's workers
    is_base = not (model.learner.steps_done or model.learner.strategy.per_task)
    for tasks in [list(train)] if is_base else [[task] for task in train]:
        model.learn({task: train[task] for task in tasks}, {task: dev.get(task, []) for task in tasks})
    if "intent" in model.problem.targets and len(model.manifest.dev_confidences) < FEWEST_CONFIDENCES:
        log.warning("Nothing will be rejected as out of scope: that takes %d dev utterances.", FEWEST_CONFIDENCES)
    model.save(out)
    return describe_model(out)


def _check_target(out: Path, source: Path | None = None) -> None:
    """Before any training. Only a model may be replaced, and never the one that is being updated."""
    if not out.exists():
        return
    if source and out.samefile(source):
        raise ClnluError(f"--out is {source} itself. An update writes a new file, so that you can go back.")
    try:
        Manifest.read(out)
    except ClnluError as error:
        raise ClnluError(f"{out} is there already, and is not a model. Choose another --out.") from error
