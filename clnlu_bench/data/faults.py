"""Finds, in one pass, what would bend a benchmark's results."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple

from clnlu_bench.data.columns import SPLITS
from clnlu_bench.data.parsing import ParsedRow, Unusable
from clnlu_bench.data.renames import Timeline
from clnlu_bench.data.rows import Place
from clnlu_bench.data.tags import Habit, faults_among, slots_in
from clnlu_bench.data.words import tokenize

MOST_LISTED = 1000
FEWEST_TEXTS = 3
MOST_WORDS = 400  # which come to about 512 word pieces

KINDS = {
    "unusable_row": "rows that are no labelled utterance",
    "train_test_overlap": "texts on two sides of the split",
    "conflicting_labels": "texts under two labels",
    "repeat": "repeats",
    "label_only_in_test": "labels only in test",
    "similar_labels": "labels that differ only in letter case",
    "renamed_label": "intents that stop where a similar one starts",
    "broken_tags": "broken tag sequences",
    "span_cuts_word": "spans that cut a word",
    "small_class": "classes too small to split",
    "long_utterance": "utterances that may be too long for the encoder",
}


class Findings:
    """Counts every problem of one kind and keeps the first."""

    def __init__(self) -> None:
        self.count = 0
        self.listed: list[tuple[Place, str]] = []

    def add(self, place: Place, message: str) -> None:
        self.count += 1
        if len(self.listed) < MOST_LISTED:
            self.listed.append((place, message))


class Sighting(NamedTuple):
    place: Place
    intent: str | None
    tags_hash: int | None


class Survey:
    """Keeps a few numbers for each distinct text, and no utterance."""

    def __init__(self, parsed_rows: Iterable[ParsedRow | Unusable]) -> None:
        self.splits = Counter[str]()
        self.counts: dict[str, Counter[str]] = {"intent": Counter(), "slot": Counter()}
        self.found = {kind: Findings() for kind in KINDS}
        self._texts: dict[str, dict[str, Sighting]] = defaultdict(dict)
        self._first_use: dict[str, dict[tuple[str, str], Place]] = defaultdict(dict)
        self._timeline = Timeline()
        self._distinct_texts = Counter[str | None]()
        self._habits: dict[str, dict[Habit, Findings]] = defaultdict(lambda: defaultdict(Findings))
        for parsed in parsed_rows:
            if isinstance(parsed, Unusable):
                self.found["unusable_row"].add(parsed.place, parsed.reason)
            else:
                self._count(parsed)
                self._compare(parsed)
                self._check(parsed)
        self._judge_habits()
        self._judge_labels()

    def summary(self) -> dict[str, Any]:
        return {
            "utterances": self.splits.total(),
            "splits": {split: self.splits[split] for split in SPLITS.values() if split in self.splits},
            "intents": dict(sorted(self.counts["intent"].items())),
            "slots": dict(sorted(self.counts["slot"].items())),
            "problem_counts": {kind: found.count for kind, found in self.found.items() if found.count},
            "problems": [
                {"kind": kind, **place._asdict(), "message": message}
                for kind, found in self.found.items()
                for place, message in sorted(found.listed)
            ],
        }

    def _count(self, parsed: ParsedRow) -> None:
        split, utterance = parsed.split or "train", parsed.utterance
        self.splits[split] += 1
        if day := _iso_day(parsed.group) or (split == "train" and self.splits[split]):
            self._timeline.add(day, utterance)
        labels = [("intent", utterance.intent)] if utterance.intent else []
        for label in labels + [("slot", slot) for slot in slots_in(utterance.tags)]:
            self.counts[label[0]][label[1]] += 1
            self._first_use[split].setdefault(label, parsed.place)

    def _compare(self, parsed: ParsedRow) -> None:
        split, utterance = parsed.split or "train", parsed.utterance
        key = parsed.text_key()
        now = Sighting(parsed.place, utterance.intent, hash(utterance.tags) if utterance.tags else None)
        self._texts[split].setdefault(key, now)
        earlier = [(side, then) for side, texts in self._texts.items() if (then := texts.get(key, now)) is not now]
        if not earlier:
            self._distinct_texts[now.intent] += 1
            return
        text = _quoted(utterance.text)
        for side, then in earlier:
            if side == split:
                self.found["repeat"].add(now.place, f"{text} repeats {then.place}")
            elif split == "train" or side == "test":
                self.found["train_test_overlap"].add(then.place, f"{text} is also in {split}, at {now.place}")
            else:
                self.found["train_test_overlap"].add(now.place, f"{text} is also in {side}, at {then.place}")
        first = earlier[0][1]
        if now.intent and first.intent and now.intent != first.intent:
            message = f"{text} is {now.intent!r} here, but {first.intent!r} at {first.place}"
            self.found["conflicting_labels"].add(now.place, message)
        elif now.tags_hash and first.tags_hash and now.tags_hash != first.tags_hash:
            self.found["conflicting_labels"].add(now.place, f"{text} has other slots at {first.place}")
        if all(then.intent != now.intent for _, then in earlier):
            self._distinct_texts[now.intent] += 1

    def _check(self, parsed: ParsedRow) -> None:
        text = parsed.utterance.text
        for habit in parsed.habits:
            self._habits[parsed.place.file][habit].add(parsed.place, text)
        if parsed.cut_span:
            message = f"the span {parsed.cut_span!r} cuts a word of {_quoted(text)}"
            self.found["span_cuts_word"].add(parsed.place, message)
        if len(text) > MOST_WORDS and (words := len(tokenize(text))) > MOST_WORDS:
            message = f"{words} words may pass 512 word pieces, the default of encoder.max_length"
            self.found["long_utterance"].add(parsed.place, message)

    def _judge_habits(self) -> None:
        broken = self.found["broken_tags"]
        for habits in self._habits.values():
            for fault in faults_among(habits):
                for place, text in habits[fault].listed:
                    broken.add(place, f"in {_quoted(text)}, {fault.value}")
                broken.count += habits[fault].count - len(habits[fault].listed)

    def _judge_labels(self) -> None:
        train, dev, test = (self._first_use[split] for split in ("train", "dev", "test"))
        for name, message in self._timeline.renames():
            self.found["renamed_label"].add((test | dev | train)["intent", name], message)
        spellings: dict[tuple[str, str], str] = {}
        for (what, name), place in (dev | test | train).items():
            if train and (what, name) not in train and (what, name) in test:
                self.found["label_only_in_test"].add(place, f"the {what} {name!r} is in no training utterance")
            if (other := spellings.setdefault((what, name.casefold()), name)) != name:
                self.found["similar_labels"].add(place, f"{name!r} and {other!r} count as two {what}s")
            if what == "intent" and not test and (texts := self._distinct_texts[name]) < FEWEST_TEXTS:
                message = f"the intent {name!r} has only {texts} different text{'s' * (texts != 1)}"
                self.found["small_class"].add(place, message)


@lru_cache(maxsize=4096)
def _iso_day(value: str | None) -> int | None:
    """Other dates take long to read, so without these the rows' order stands for time."""
    try:
        return date.fromisoformat((value or "")[:10]).toordinal()
    except ValueError:
        return None


def _quoted(text: str) -> str:
    return repr(text if len(text) <= 80 else f"{text[:79]}…")
