"""A scenario: the named recipe for a stream."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from clnlu_bench.errors import unknown
from clnlu_bench.settings import Settings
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
        for key in settings:
            if not key.startswith(PREFIX):
                raise unknown("setting", key, (PREFIX + field for field in self.settings.model_fields))
        values = {key.removeprefix(PREFIX): value for key, value in settings.items()}
        return self.build(self.settings.parse(values, PREFIX))
