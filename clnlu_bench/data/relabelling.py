"""Labels that are renamed, merged or retired. A name stands for the intent and for the slot type that have it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Self

from pydantic import BaseModel

from clnlu_bench.data.tags import slots_in
from clnlu_bench.data.utterance import Utterance
from clnlu_bench.errors import ClnluError, unknown


def label_names(utterances: Iterable[Utterance]) -> set[str]:
    return {name for each in utterances for name in (each.intent, *slots_in(each.tags)) if name}


class Relabelling(BaseModel):
    """`names` gives what each changed label is now, or None if it is retired."""

    names: dict[str, str | None] = {}

    @classmethod
    def parse(cls, rename: Iterable[str], retire: Iterable[str], known: set[str]) -> Self:
        """From `OLD=NEW` pairs and names, which must be among the `known` labels."""
        names: dict[str, str | None] = {}
        for pair in rename:
            cuts = [(pair[:at].strip(), pair[at + 1 :].strip()) for at, sign in enumerate(pair) if sign == "="]
            old, new = next((cut for cut in cuts if cut[0] in known), cuts[0] if cuts else ("", ""))
            if not (old and new):
                raise ClnluError(f"--rename takes OLD=NEW, not {pair!r}.")
            if names.setdefault(old, new) != new:
                raise ClnluError(f"{old!r} cannot become both {names[old]!r} and {new!r}.")
        for name in retire:
            if name in names or name in names.values():
                raise ClnluError(f"{name!r} is both retired and part of a --rename.")
            names[name] = None
        for name in sorted(names.keys() - known):
            raise unknown("label", name, known)
        Relabelling().then(cls(names=names))
        return cls(names=names)

    def name(self, label: str) -> str | None:
        return self.names.get(label, label)

    def then(self, later: "Relabelling") -> "Relabelling":
        """Data may use old names and new ones, so no name may stand for two labels. `X=X` ends a retirement."""
        for old, new in later.names.items():
            if old in self.names and new not in (old, self.names[old]):
                now = f"is now {self.names[old]!r}" if self.names[old] else "is retired"
                raise ClnluError(f"The label {old!r} {now}.")
            if new and new != old and (later.name(new) != new or self.name(new) not in (new, old)):
                raise ClnluError(
                    f"{new!r} is or was the name of another label, so data would be ambiguous. Choose another."
                )
        earlier = {old: new and later.name(new) for old, new in self.names.items()}
        return Relabelling(names={old: new for old, new in (earlier | later.names).items() if old != new})

    def tags(self, tags: tuple[str, ...] | None) -> tuple[str, ...] | None:
        return tags and tuple(
            tag if tag == "O" else tag[:2] + new if (new := self.name(tag[2:])) else "O" for tag in tags
        )

    def applied(self, utterance: Utterance) -> Utterance | None:
        """None for an utterance of a retired intent. A retired slot becomes `O`."""
        if not self.names:
            return utterance
        intent = utterance.intent and self.name(utterance.intent)
        return (
            None
            if utterance.intent and not intent
            else replace(utterance, intent=intent, tags=self.tags(utterance.tags))
        )
