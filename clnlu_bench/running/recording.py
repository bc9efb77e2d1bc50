"""Turns a finished course into a record."""

import platform
from pathlib import Path

from clnlu_bench.models.encoder import Fixed
from clnlu_bench.records.schema import PROTOCOL_VERSION, STRATEGY_CODE, EncoderInfo, Hardware, Record
from clnlu_bench.running.course import Course, Sheet
from clnlu_bench.running.plan import Cell
from clnlu_bench.running.source_code import versions
from clnlu_bench.training.stock_plugin import StockPlugin


def make_record(cell: Cell, key: str, course: Course, sheet: Sheet, hardware: Hardware) -> Record:
    learner, setup = course.learner, cell.setup
    settings = (
        setup.train.public("train.")
        | setup.encoder.public("encoder.")
        | cell.scenario_settings.public("scenario.")
        | cell.run.public("run.")
        | sheet.settings.public()
    )
    category = learner.strategy.category
    if isinstance(learner.strategy, StockPlugin) and not any(step.stored_examples for step in sheet.steps):
        category = "rehearsal-free"
    name = setup.encoder.name
    fixed = {each for module in learner.model.modules() for each in vars(module).values() if isinstance(each, Fixed)}
    return Record(
        **cell.id.model_dump(),
        protocol=PROTOCOL_VERSION,
        key=key,
        strategy=cell.strategy.name,
        category=category,
        citation=learner.strategy.citation,
        kind=setup.kind,
        fingerprint=cell.stream.fingerprint,
        order=[experience.name for experience in course.experiences],
        base=cell.stream.base,
        settings=settings,
        base_settings=setup.base_train.public("train."),
        overrides={key: settings[key] for key in cell.overrides},
        encoder=EncoderInfo(
            name=Path(name).name if Path(name).is_absolute() else name.partition("@")[0],
            revision=cell.encoder_revision(),
            fixed_mb=sum(each.megabytes for each in fixed),
        ),
        hardware=hardware,
        versions=versions() | {"python": platform.python_version(), STRATEGY_CODE: cell.strategy.code},
        labels=list(learner.labels),
        steps=sheet.steps,
        slices=course.slice_results(sheet),
    )
