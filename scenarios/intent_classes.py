"""Class-incremental intents, scored on the data sets' standard test sets."""

from collections.abc import Callable
from dataclasses import replace

from pydantic import Field

from clnlu_bench import Scenario, Settings, Source, Stream, class_stream

from . import _corpora


class ClassSettings(Settings):
    """`steps` shortens the stream to its first experiences."""

    steps: int | None = Field(None, ge=1)


def _scenario(
    name: str,
    title: str,
    read: Callable[[], _corpora.Splits],
    files: dict[str, Source],
    steps: int,
    out_of_scope: Callable[[], _corpora.Splits] = dict,
) -> Scenario:
    def build(settings: ClassSettings) -> Stream:
        splits = read()
        stream = class_stream(splits["train"], splits.get("dev"), splits["test"], steps)
        return replace(stream, experiences=stream.experiences[: settings.steps], out_of_scope=out_of_scope())

    description = f"Classes: the intents of {title} in {steps} steps"
    return Scenario(name, description, build, ClassSettings, [*files.values()])


SCENARIOS = [
    _scenario("clinc-classes", "CLINC150", _corpora.clinc, _corpora.CLINC, 15, _corpora.clinc_out_of_scope),
    _scenario("banking-classes", "Banking77", _corpora.banking, _corpora.BANKING, steps=7),
    _scenario("hwu-classes", "HWU64", _corpora.hwu, _corpora.HWU, steps=8),
]
