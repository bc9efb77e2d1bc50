"""A folder of line-aligned files: `seq.in` (words), `label` (intents) and, for slots, `seq.out` (tags)."""

from pathlib import Path

from clnlu_bench.data.utterance import Utterance


def read_seq_files(words: Path, intents: Path, tags: Path | None = None) -> list[Utterance]:
    """Read the files of one folder. They are named one by one, since pinned files are fetched so."""
    rows = zip(_lines(words), _lines(intents), strict=True)
    if tags is None:
        return [Utterance(text, intent) for text, intent in rows]
    return [
        Utterance(text, intent, tuple(text.split()), tuple(line.split()))
        for (text, intent), line in zip(rows, _lines(tags), strict=True)
    ]


def _lines(path: Path) -> list[str]:
    return [" ".join(line.split()) for line in path.read_text(encoding="utf-8").splitlines()]
