"""Snips' JSON: under each intent, utterances as chunks of text, some of them slots."""

from typing import Any

from clnlu_bench.data.rows import Place
from clnlu_bench.data.spans import join_chunks
from clnlu_bench.errors import ClnluError


def snips_row(place: Place, keys: tuple[str, ...], chunks: list[Any]) -> dict[str, Any]:
    """The benchmark lists utterances right under the intent, and Snips NLU under its `utterances`."""
    if not all(isinstance(chunk, dict) and isinstance(chunk.get("text"), str) for chunk in chunks):
        raise ClnluError(f"{place}: every chunk in a Snips utterance's `data` needs a `text`.")
    intent = next((key for key in reversed(keys) if key != "utterances"), None)
    pieces = ((chunk["text"], chunk.get("slot_name") or chunk.get("entity")) for chunk in chunks)
    return {**join_chunks(pieces), "intent": intent}
