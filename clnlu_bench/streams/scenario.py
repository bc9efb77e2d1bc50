"""A scenario: the named recipe for a stream."""

import runpy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clnlu_bench import registry
from clnlu_bench.errors import ClnluError, unknown
from clnlu_bench.settings import Settings
from clnlu_bench.streams.shots import Shots, few_shot
from clnlu_bench.streams.stream import Stream

if TYPE_CHECKING:
    from clnlu_bench.data.sources import Source

PREFIX = "scenario."


@dataclass(frozen=True)
class Scenario:
    """`build` gets an instance of `settings`, whose fields users set as `scenario.FIELD`."""

    name: str
    description: str
    build: Callable[[Any], Stream]
    settings: type[Settings] = Settings
    sources: Sequence["Source"] = ()

    def stream(self, settings: Mapping[str, Any]) -> Stream:
        """Build from settings keyed as on the command line: `{"scenario.tasks": 12}`."""
        return self.made(settings)[0]

    def made(self, settings: Mapping[str, Any]) -> tuple[Stream, dict[str, Any]]:
        """The stream, and all its settings as a record states them. Every scenario takes `scenario.shots`."""
        known = [PREFIX + field for field in (*self.settings.model_fields, "shots")]
        for key in settings.keys() - known:
            raise unknown("setting", key, known)
        values = {key.removeprefix(PREFIX): value for key, value in settings.items()}
        is_few_shot = "shots" in values.keys() - self.settings.model_fields.keys()
        few = Shots.parse({"shots": values.pop("shots")}, PREFIX) if is_few_shot else None
        stream = self.build(own := self.settings.parse(values, PREFIX))
        if few is None:
            return stream, own.public(PREFIX)
        return few_shot(stream, few.shots), own.public(PREFIX) | few.public(PREFIX)


def find_scenario(name: str, folder: Path = Path()) -> Scenario:
    """By its registered name, or the one that a `.py` file relative to `folder` makes."""
    if not name.endswith(".py"):
        return registry.scenario(name)
    path = folder / name
    try:
        found = [each for each in runpy.run_path(str(path)).values() if isinstance(each, Scenario)]
    except Exception as error:  # a user's code can fail in any way
        raise ClnluError(f"Cannot load the scenario {path}: {type(error).__name__}: {error}") from error
    if len(found) != 1:
        raise ClnluError(f"{path} must make one clnlu_bench.Scenario, and makes {len(found)}.")
    return replace(found[0], name=path.name)
