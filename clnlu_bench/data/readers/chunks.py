"""An utterance as chunks of text, some of them slots, as Snips and Dialogflow write it."""

from collections.abc import Mapping
from typing import Any

from clnlu_bench.data.rows import Place
from clnlu_bench.data.spans import join_chunks
from clnlu_bench.errors import ClnluError

# A slot's own name comes before that of its type.
_SLOT_KEYS = ("slot_name", "alias", "parameterId", "parameter_id", "entity", "meta", "entityType", "entity_type")


def chunked_row(place: Place, chunks: Any) -> dict[str, Any]:
    if not isinstance(chunks, list) or not all(isinstance(each, dict) for each in chunks):
        raise ClnluError(f"{place}: an utterance's `data` or `parts` must be a list of chunks, each with a `text`.")
    if not all(isinstance(chunk.get("text"), str) for chunk in chunks):
        raise ClnluError(f"{place}: every chunk in an utterance's `data` or `parts` needs a `text`.")
    return join_chunks((chunk["text"], _slot(chunk)) for chunk in chunks)


def _slot(chunk: Mapping[str, Any]) -> str | None:
    names = [str(chunk[key]) for key in _SLOT_KEYS if chunk.get(key)]
    return names[0].removeprefix("@") if names and "@sys.ignore" not in names else None
