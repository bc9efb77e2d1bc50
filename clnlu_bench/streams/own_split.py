"""A seeded split that keeps all repeats of a text on one side."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from hashlib import sha256

from clnlu_bench.data.parsing import ParsedRow

SHARES = {"test": 0.2, "dev": 0.1}


def with_splits(
    parsed_rows: Sequence[ParsedRow], seed: int, wanted_splits: Collection[str] = SHARES
) -> list[ParsedRow]:
    """Draw test and dev data from the training data, unless the user gave them.

    Each intent of each experience gives its share, and keeps a text to train on. The order of rows has
    no effect.
    """
    given = {parsed.split for parsed in parsed_rows}
    strata: dict[tuple[str, str], set[str]] = defaultdict(set)
    for parsed in parsed_rows:
        if parsed.split in (None, "train"):
            strata[parsed.group or "", parsed.utterance.intent or ""].add(parsed.text_key())

    def lot(text: str) -> bytes:
        return sha256(f"{seed} {text}".encode()).digest()

    # Small strata choose first, since the texts that they share with others are all that they have.
    drawn = [sorted(strata[key], key=lot) for key in sorted(strata, key=lambda key: (len(strata[key]), key))]
    side: dict[str, str] = {}
    for texts in drawn:
        if not any(text in side for text in texts):
            side[texts[0]] = "train"
    for texts in drawn:
        free = [text for text in texts if text not in side]
        for split in (split for split in wanted_splits if split not in given):
            wanted = max(round(SHARES[split] * len(texts)), split == "test")
            missing = wanted - sum(side.get(text) == split for text in texts)
            side |= {free.pop(): split for _ in range(min(missing, len(free)))}
        side |= dict.fromkeys(free, "train")
    return [e._replace(split=side[e.text_key()]) if e.split in (None, "train") else e for e in parsed_rows]
