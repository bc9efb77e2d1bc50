"""Notices an intent that stops where a similar one starts, and so was most likely renamed."""

import math
import re
import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import permutations

from clnlu_bench.data.utterance import Utterance
from clnlu_bench.data.words import tokenize

FEWEST_UTTERANCES, MOST_READ, MOST_COMPARED = 3, 100, 300
LEAST_COSINE = 0.6
# The longest pause between the two, as a share of all the time.
LONGEST_GAP = 0.15
NAME_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W_A-Za-z]+")


@dataclass
class Use:
    first: int
    last: int
    count: int = 0
    words: Counter[str] = field(default_factory=Counter)


class Timeline:
    """When each intent was in use, and with which words."""

    def __init__(self) -> None:
        self.uses: dict[str, Use] = {}

    def add(self, time: int, utterance: Utterance) -> None:
        if utterance.intent:
            use = self.uses.get(utterance.intent) or self.uses.setdefault(utterance.intent, Use(time, time))
            use.first, use.last, use.count = min(use.first, time), max(use.last, time), use.count + 1
            if use.count <= MOST_READ:
                use.words.update(word for word in tokenize(utterance.text.casefold()) if word.isalpha())

    def renames(self) -> Iterator[tuple[str, str]]:
        """The new name of each likely one, and a message."""
        commonest = sorted(self.uses.items(), key=lambda item: -item[1].count)[:MOST_COMPARED]
        uses = {name: use for name, use in commonest if use.count >= FEWEST_UTTERANCES}
        times = sorted({time for use in uses.values() for time in (use.first, use.last)})
        for (old, before), (new, after) in permutations(uses.items(), 2):
            if (
                not before.first <= before.last <= after.first
                or before.first == after.first
                or before.last == after.last
            ):
                continue
            gap = after.first - before.last
            is_next = (
                gap <= LONGEST_GAP * (times[-1] - times[0]) or times.index(after.first) - times.index(before.last) <= 1
            )
            # In a file that is sorted by intent, each stops where the next starts, and none goes on.
            goes_on = is_next and any(each.first < after.first and each.last > before.last for each in uses.values())
            if goes_on and (_name_words(old) == _name_words(new) or self._cosine(before, after) >= LEAST_COSINE):
                remedy = shlex.quote(f"{old}={new}")
                yield new, f"{old!r} stops where the similar {new!r} starts. If it was renamed, pass --rename {remedy}"

    def _cosine(self, *pair: Use) -> float:
        """Words that many intents use count for little."""
        words = pair[0].words.keys() | pair[1].words.keys()
        spread = {word: sum(word in use.words for use in self.uses.values()) for word in words}
        one, other = ([use.words[w] * math.log(1 + len(self.uses) / spread[w]) for w in words] for use in pair)
        return sum(a * b for a, b in zip(one, other, strict=True)) / (math.hypot(*one) * math.hypot(*other) or 1)


def _name_words(name: str) -> set[str]:
    return set(map(str.casefold, NAME_WORDS.findall(name)))
