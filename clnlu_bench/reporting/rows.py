"""What is said of each built-in row: `leaderboards/rows.toml`."""

import tomllib
from functools import cache
from importlib.resources import files

from pydantic import BaseModel

from clnlu_bench import registry
from clnlu_bench.boards.board import unswept
from clnlu_bench.records.schema import Record


class About(BaseModel):
    """`also` are other rows of the same idea. `code` names its module in `strategies/`."""

    name: str
    also: list[str] = []
    idea: str
    keeps: str
    limits: str = ""
    paper: str = ""
    code: str
    style: tuple[str, str]


@cache
def described() -> list[About]:
    rows = tomllib.loads((registry.leaderboards() / "rows.toml").read_text(encoding="utf-8"))
    return [About(name=name, **fields) for name, fields in rows.items()]


def about(record: Record) -> About | None:
    """A stranger's strategy under a built-in row's name is not that row."""
    own = [each for each in described() if each.code == record.strategy.replace("-", "_")]
    named = (each for each in own if unswept(record.row) in (each.name, *each.also))
    return next(named, own[0] if len(own) == 1 else None)


def source(row: About) -> str:

    return files("clnlu_bench.strategies").joinpath(f"{row.code}.py").read_text(encoding="utf-8")
