"""A scenario: the named recipe for a stream."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from clnlu_bench.settings import Settings
from clnlu_bench.streams.stream import Stream

if TYPE_CHECKING:
    from clnlu_bench.data.sources import Source


@dataclass(frozen=True)
class Scenario:
    """`build` gets an instance of `settings`, whose fields users set as `scenario.FIELD`."""

    name: str
    description: str
    build: Callable[[Any], Stream]
    settings: type[Settings] = Settings
    sources: Sequence["Source"] = ()
