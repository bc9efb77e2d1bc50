"""The settings of the `own-data` scenario."""

import csv
from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from clnlu_bench.data.options import ReadOptions
from clnlu_bench.data.rows import tidy

BY_CLASSES = "classes"


class OwnDataSettings(ReadOptions):
    """`stream_by` is a column or `classes`. What is `None` is chosen from the data; see docs/own-data.md."""

    data: Path
    test: Path | None = None
    stream_by: str = Field(min_length=1)
    base: int = Field(1, ge=1)
    task_known: bool | None = None
    steps: int | None = Field(None, ge=2)
    period: Literal["day", "week", "month", "quarter", "year"] | None = None
    date_format: str | None = None
    order: tuple[str, ...] = ()
    split_seed: int = 0
    skip_unusable: bool = False
    rename: tuple[str, ...] = ()
    retire: tuple[str, ...] = ()

    @field_validator("order", mode="before")
    @classmethod
    def _as_names(cls, order: object) -> object:
        listed = next(csv.reader([order], skipinitialspace=True), []) if isinstance(order, str) else order
        if not isinstance(listed, list | tuple):
            return order
        names = tuple(map(tidy, listed))
        if len(set(map(str.casefold, names))) < len(names):
            raise ValueError("it names an experience twice")
        return names
