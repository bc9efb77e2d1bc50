"""The unit of all data."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Utterance:
    """A text with its intent, its words and their IOB2 tags, as far as they are known."""

    text: str
    intent: str | None = None
    tokens: tuple[str, ...] | None = None
    tags: tuple[str, ...] | None = None
