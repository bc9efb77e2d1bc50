"""Brings tags in IOB1, IOB2, BIOES or BILOU to IOB2, and notes the habits that tell the schemes apart."""

import re
import sys
from collections.abc import Collection, Iterable
from enum import Enum
from functools import lru_cache

from clnlu_bench.data.rows import UnusableRow, tidy

_TAG = re.compile(r"O|([BIESLUM])[-_](.+)", re.IGNORECASE)
_BIOES_PREFIX = {"L": "E", "U": "S", "M": "I"}


class Habit(Enum):
    """Whether a habit is a fault depends on the scheme, which only the whole file shows."""

    OPENS_WITH_B = "a slot starts with B-"
    OPENS_INSIDE = "a slot starts with a tag that should continue one"
    MARKS_ENDS = "a slot ends with E-, L-, S- or U-"
    LEFT_OPEN = "a slot lacks the end tag that others in the file have"


def faults_among(habits: Collection[Habit]) -> list[Habit]:
    """Those of a file's habits that break its scheme."""
    if Habit.MARKS_ENDS in habits:  # BIOES or BILOU
        faults = [Habit.OPENS_INSIDE, Habit.LEFT_OPEN]
    else:  # IOB2, or else IOB1
        faults = [Habit.OPENS_INSIDE] if Habit.OPENS_WITH_B in habits else []
    return [fault for fault in faults if fault in habits]


def is_tag(text: str) -> bool:
    return _TAG.fullmatch(text) is not None


@lru_cache(maxsize=65536)
def _parse(tag: str) -> tuple[str, str]:
    match = _TAG.fullmatch(tidy(tag))
    if match is None:
        raise UnusableRow(
            f"{tag!r} is not a tag such as O, B-city or I-city. If there are no slots, pass --learn intents"
        )
    prefix = (match[1] or "O").upper()
    return _BIOES_PREFIX.get(prefix, prefix), match[2] or ""


def to_iob2(tags: Iterable[str]) -> tuple[tuple[str, ...], tuple[Habit, ...]]:
    """A broken sequence is read as conlleval reads it: a stray `I-` starts a slot."""
    converted: list[str] = []
    habits: list[Habit] = []
    open_slot = ""
    for prefix, slot in map(_parse, tags):
        continues = prefix in "IE" and slot == open_slot
        if open_slot and not continues:
            habits.append(Habit.LEFT_OPEN)
        if prefix in "IE" and not continues:
            habits.append(Habit.OPENS_INSIDE)
        elif prefix == "B" and slot != open_slot:  # IOB1 has B- only between two slots of one type
            habits.append(Habit.OPENS_WITH_B)
        if prefix in "ES":
            habits.append(Habit.MARKS_ENDS)
        converted.append(sys.intern(("I-" if continues else "B-") + slot) if slot else "O")
        open_slot = slot if prefix in "BI" else ""
    if open_slot:
        habits.append(Habit.LEFT_OPEN)
    return tuple(converted), tuple(dict.fromkeys(habits))


def slots_in(tags: Iterable[str] | None) -> list[str]:
    """The type of each span of an IOB2 sequence."""
    return [tag[2:] for tag in tags or () if tag[0] == "B"]
