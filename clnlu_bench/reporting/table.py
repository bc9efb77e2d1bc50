"""The one table model behind the terminal summary, Markdown, LaTeX, CSV and HTML."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from clnlu_bench.problems.statistics import Estimate

MISSING = "–"


@dataclass(frozen=True)
class Value:
    """`value` is what sorts. `link` is an address within the site, and never comes from a record.

    A reader picks lines by the `key` of their first value. `seeds` are those of a test.
    """

    text: str
    value: float | None = None
    estimate: Estimate | None = None
    margin: str = ""
    best: bool = False
    link: str | None = None
    key: str = ""
    is_own: bool = False
    seeds: int | None = None

    @classmethod
    def of(cls, estimate: Estimate | None, digits: int | None = 2) -> "Value":
        """Show an estimate. With no `digits`, it gets three significant ones."""
        if estimate is None:
            return cls(MISSING)
        if digits is None:
            digits = min(3, max(0, 2 - math.floor(math.log10(abs(estimate.mean) or 1))))
        margin = "" if estimate.margin is None else f"{estimate.margin:,.{digits}f}"
        return cls(f"{estimate.mean:z,.{digits}f}", estimate.mean, estimate, margin)

    @property
    def detail(self) -> str:
        """The interval and the number of seeds."""
        if self.estimate is None:
            return ""
        return (f" ± {self.margin}" if self.margin else "") + f" ({self.estimate.seeds})"


@dataclass(frozen=True)
class Table:
    """Rows come in titled groups, and are compared only within one. `name` is fit for a file.

    For each column, `better` is 1 where more is better.
    """

    name: str
    title: str
    columns: Sequence[str]
    groups: dict[str, list[list[Value]]]
    note: str = ""
    better: Sequence[int] = ()

    @property
    def rows(self) -> list[list[Value]]:
        return [row for rows in self.groups.values() for row in rows]

    @property
    def shows_groups(self) -> bool:
        return len(self.groups) > 1

    @property
    def numeric(self) -> list[bool]:
        """Which columns hold numbers."""
        rows = self.rows
        return [any(row[index].value is not None for row in rows) for index in range(len(self.columns))]
