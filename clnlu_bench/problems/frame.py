"""A prediction for one utterance."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

# In the place of a label's number, where a model has written something that is no label.
NO_ANSWER = -1


class Span(NamedTuple):
    """A slot over the words `start` to `end`, the last one left out."""

    label: str
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Frame:
    """An intent and a tag for each word, as far as the problem asks for them.

    `confidence`, from 0 to 1, is that of the intent or, where there is none, of all the tags together.
    """

    intent: str | None = None
    tags: tuple[str, ...] | None = None
    confidence: float = field(default=1, compare=False)

    @property
    def spans(self) -> list[Span]:
        return spans_of(self.tags) if self.tags else []


def spans_of(tags: Sequence[str]) -> list[Span]:
    """As conlleval and seqeval's default mode find them: a stray `I-` starts a slot."""
    # seqeval imports scikit-learn, which reading records can do without.
    from seqeval.metrics.sequence_labeling import get_entities

    return [Span(label, first, last + 1) for label, first, last in get_entities(list(tags))]
