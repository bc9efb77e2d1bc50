"""What a user can say about a file, to settle what the file itself leaves open."""

from typing import ClassVar, Literal

from clnlu_bench.settings import Settings


class ReadOptions(Settings):
    """`header` names, with commas between, the columns of a table that has no header row."""

    needs_labels: ClassVar[bool] = True
    learn: Literal["slots", "intents", "frames"] | None = None
    encoding: str | None = None
    text_column: str | None = None
    intent_column: str | None = None
    slots_column: str | None = None
    stream_by: str | None = None
    header: str | None = None
    sheet: str | None = None
