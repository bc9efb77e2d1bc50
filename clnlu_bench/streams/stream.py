"""A stream: utterances cut into experiences, and the slices on which it is scored."""

import json
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from typing import Literal

from clnlu_bench.data.utterance import Utterance
from clnlu_bench.errors import ClnluError
from clnlu_bench.problems.problem import Problem, problem_named

Split = Literal["test", "dev"]
UNSLICED = "(unsliced)"


@dataclass(frozen=True)
class Experience:
    """Data that arrives together. Experiences with the same `test_slice` pool their test data.

    With `slot_types`, only those are marked for a strategy that is not a bound, and only those are scored.
    """

    name: str
    train: Sequence[Utterance]
    dev: Sequence[Utterance]
    test: Sequence[Utterance]
    test_slice: str | None = None
    slot_types: frozenset[str] | None = None

    def splits(self) -> Iterator[tuple[str, Sequence[Utterance]]]:
        yield from (("train", self.train), ("dev", self.dev), ("test", self.test))

    def marked(self, utterances: Sequence[Utterance]) -> Sequence[Utterance]:
        """With `O` for every slot that is not of this experience's types."""
        if (types := self.slot_types) is None:
            return utterances
        return [replace(u, tags=tuple(tag if tag[2:] in types else "O" for tag in u.tags or ())) for u in utterances]


@dataclass(frozen=True)
class Slice:
    """Utterances that are scored together. `learned_at` is the step that completes their training data."""

    name: str
    utterances: Sequence[Utterance]
    learned_at: int | None
    task: int = 0
    slot_types: frozenset[str] | None = None


@dataclass(frozen=True)
class Stream:
    """Experiences, of which the first `base` are learned together in one step.

    `kind` is the name of its problem. With `shuffled`, seeds other than 0 shuffle the experiences after the base.
    `unsliced_test` belongs to no experience and counts in the headline only. `out_of_scope` has, by split,
    requests that no step teaches.
    """

    kind: str
    experiences: Sequence[Experience]
    base: int = 1
    shuffled: bool = True
    unsliced_test: Sequence[Utterance] = ()
    out_of_scope: Mapping[str, Sequence[Utterance]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        count = len(self.experiences)
        if not 1 <= self.base <= count:
            raise ClnluError(f"A stream of {count} experiences cannot have {self.base} base experiences.")
        if len({experience.name for experience in self.experiences} - {UNSLICED}) < count:
            raise ClnluError("The experiences of a stream need different names.")
        if self.problem.task_known and (self.unsliced_test or any(e.test_slice for e in self.experiences)):
            raise ClnluError("Where the task is known at test time, every test utterance needs its task.")
        if self.out_of_scope and (self.problem.task_known or "intent" not in self.problem.targets):
            raise ClnluError("Requests can be out of scope only where intents are predicted and no task is known.")
        for experience in self.experiences:
            if experience.slot_types is not None and (experience.test_slice or not self.problem.per_word):
                raise ClnluError(f"Experience {experience.name!r} has slot types, so it needs slots and its own slice.")
            if not experience.train:
                raise ClnluError(f"Experience {experience.name!r} has no training utterances.")

    @property
    def problem(self) -> Problem:
        return problem_named(self.kind)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of every utterance and of where it stands. A seed's order and `out_of_scope` are no part of it."""
        digest = sha256(json.dumps([self.kind, self.base, self.shuffled]).encode())
        parts = [([e.name, e.test_slice, split], data) for e in self.experiences for split, data in e.splits()]
        for place, data in [*parts, ([UNSLICED], self.unsliced_test)]:
            digest.update(json.dumps([place, [(u.text, u.intent, u.tokens, u.tags) for u in data]]).encode())
        for experience in (each for each in self.experiences if each.slot_types is not None):
            digest.update(json.dumps([experience.name, sorted(experience.slot_types or ())]).encode())
        return digest.hexdigest()[:32]

    def ordered(self, seed: int) -> list[Experience]:
        later = list(self.experiences[self.base :])
        if self.shuffled and seed != 0:
            random.Random(seed).shuffle(later)
        return [*self.experiences[: self.base], *later]

    def counts(self, piece: Slice, step: int) -> bool:
        """Whether a slice is part of a step's headline."""
        return (piece.learned_at or 0) <= step or (self.problem.scores_ahead and piece.slot_types is None)

    def slices(self, seed: int, split: Split) -> list[Slice]:
        """The non-empty slices of a split, in the order in which a seed first meets them."""
        found: dict[str, Slice] = {}
        for position, experience in enumerate(self.ordered(seed)):
            name, data = experience.name, experience.dev
            if split == "test":
                name, data = experience.test_slice or name, experience.test
            pooled = [*found[name].utterances, *data] if name in found else data
            task = position if self.problem.task_known else 0
            found[name] = Slice(name, pooled, max(position, self.base - 1), task, experience.slot_types)
        if split == "test":
            found[UNSLICED] = Slice(UNSLICED, self.unsliced_test, None)
        return [piece for piece in found.values() if piece.utterances]
