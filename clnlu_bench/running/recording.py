"""Turns a finished experiment into records."""

import platform
from pathlib import Path

from clnlu_bench.boards.source_code import engine_code, versions
from clnlu_bench.models.encoder import Fixed
from clnlu_bench.records.schema import PROTOCOL_VERSION, Code, EncoderInfo, Record, SliceResult
from clnlu_bench.running.experiment import Experiment
from clnlu_bench.training.stock_plugin import StockPlugin


def make_record(experiment: Experiment, number: int, key: str) -> Record:
    """The record of the experiment's cell of that number."""
    cell, results, learner = experiment.cells[number], experiment.results[number], experiment.model.learner
    setup = cell.setup
    settings = (
        setup.train.public("train.")
        | setup.encoder.public("encoder.")
        | dict(cell.scenario_settings)
        | cell.run.public("run.")
        | experiment.settings[number].public()
    )
    category = learner.strategy.category
    if isinstance(learner.strategy, StockPlugin) and not any(step.stored_examples for step in results.steps):
        category = "rehearsal-free"
    name = setup.encoder.name
    fixed = {each for module in learner.model.modules() for each in vars(module).values() if isinstance(each, Fixed)}
    slices = [
        SliceResult(
            name=piece.name,
            learned_at=piece.learned_at,
            scores=results.scores[piece.name],
            labels_when_learned=results.when_learned.get(piece.name, {}),
            labels_at_end=results.latest[piece.name].tally.by_label,
            predictions=results.latest[piece.name].predictions,
            confidences=results.latest[piece.name].confidences,
            utterances=results.latest[piece.name].tally.by_utterance,
        )
        for piece in experiment.slices
    ]
    return Record.of(
        **cell.id.model_dump(),
        protocol=PROTOCOL_VERSION,
        key=key,
        strategy=cell.strategy.name,
        category=category,
        citation=learner.strategy.citation,
        problem=setup.kind,
        fingerprint=cell.stream.fingerprint,
        order=[experience.name for experience in experiment.experiences],
        base=cell.stream.base,
        in_time=not cell.stream.shuffled,
        settings=settings,
        base_settings=setup.base_train.public("train."),
        overrides={key: settings[key] for key in cell.overrides},
        encoder=EncoderInfo(
            name=Path(name).name if Path(name).is_absolute() else name.partition("@")[0],
            revision=cell.encoder_revision(),
            fixed_mb=sum(each.megabytes for each in fixed),
        ),
        hardware=experiment.hardware,
        versions=versions() | {"python": platform.python_version()},
        code=Code(engine=engine_code(), strategy=cell.strategy.code),
        labels=learner.labels,
        steps=results.steps,
        slices=slices,
        out_of_scope=results.out_of_scope,
    )
