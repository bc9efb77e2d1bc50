"""The JSON of the Snips benchmark: for each intent, utterances as chunks of text, some of them slots."""

import json
from pathlib import Path

from clnlu_bench.data.tokens import tokenize
from clnlu_bench.data.utterance import Utterance


def read_snips(path: Path) -> list[Utterance]:
    """Read utterances with their text as it was written."""
    # One published file stores an emoji as two encoded surrogates. The way through UTF-16 joins them.
    content = path.read_bytes().decode("utf-8", "surrogatepass")
    intents = json.loads(content.encode("utf-16", "surrogatepass").decode("utf-16"))
    return [_utterance(entry["data"], intent) for intent, entries in intents.items() for entry in entries]


def _utterance(chunks: list[dict[str, str]], intent: str) -> Utterance:
    tokens: list[str] = []
    tags: list[str] = []
    for chunk in chunks:  # chunks may meet inside a word, so each is tokenised alone
        words, slot = tokenize(chunk["text"]), chunk.get("entity")
        tokens += words
        tags += [f"{'I' if index else 'B'}-{slot}" if slot else "O" for index in range(len(words))]
    return Utterance("".join(chunk["text"] for chunk in chunks), intent, tuple(tokens), tuple(tags))
