"""The settings of the `own-data` scenario."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from clnlu_bench.data.options import ReadOptions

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
    split_seed: int = 0
    skip_unusable: bool = False
