"""JSON Lines, and JSON documents with lists of utterances at any depth."""

import json
import logging
from collections.abc import Iterator
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

from clnlu_bench.data.columns import SPLITS, roles_among
from clnlu_bench.data.encodings import read_lines
from clnlu_bench.data.options import ReadOptions
from clnlu_bench.data.readers import dialogflow
from clnlu_bench.data.readers.chunks import chunked_row
from clnlu_bench.data.readers.json_document import Document, Item
from clnlu_bench.data.rows import NoUtterances, Place, RawRow
from clnlu_bench.data.spans import is_span
from clnlu_bench.data.tools import is_label_studio_task
from clnlu_bench.errors import ClnluError

# What Snips, Rasa and LUIS keep beside their utterances.
_OTHER_SECTIONS = {"entities", "entity_synonyms", "regex_features", "lookup_tables"}
_OTHER_SECTIONS |= {"closedLists", "composites", "prebuiltEntities", "phraselists", "model_features", "regex_entities"}
_SMALL_DOCUMENT, _FIRST_ITEMS = 1_000_000, 100

log = logging.getLogger(__name__)


def read_json(path: Path, options: ReadOptions) -> Iterator[RawRow]:
    """The content tells lines from a document, since people give both the suffix `.json`."""
    lines = read_lines(path, options.encoding)
    top = list(islice(lines, 100))
    filled = [line.strip() for line in top if not line.isspace()]
    is_lines = len(filled) > 1 and filled[0][0] == filled[1][0] == "{" and filled[0][-1] in "},"
    file, content = str(path), chain(top, lines)
    of_file = dialogflow.columns_of_file(path, options.encoding)
    try:
        items = _lines(file, content) if is_lines else _document(path, "".join(content), options)
        for line, keys, value in items:
            place = Place(file, line)
            yield from ((place, row | of_file if of_file else row) for row in _rows(place, keys, value))
    except json.JSONDecodeError as error:
        raise _not_json(Place(file, error.lineno), error) from error
    except (RecursionError, ValueError) as error:
        raise ClnluError(f"{path} is nested too deeply, or holds a number too long, to be read.") from error


def _lines(file: str, lines: Iterator[str]) -> Iterator[Item]:
    for number, line in enumerate(lines, start=1):
        try:
            if not line.isspace():
                yield number, (), json.loads(line.rstrip())
        except json.JSONDecodeError as error:
            raise _not_json(Place(file, number), error) from error


def _document(path: Path, text: str, options: ReadOptions) -> Iterator[Item]:
    """The items of each list that holds utterances. The other lists are named."""
    may_be_one = len(text) < _SMALL_DOCUMENT or any(key in text for key in dialogflow.PHRASE_KEYS)
    if may_be_one and text.lstrip().startswith("{"):
        whole = json.loads(text)
        if _is_utterance(whole, options, alone=True):
            yield text.count("\n", 0, text.index("{")) + 1, (), whole
            return
    is_read, others = False, dict[str, Any]()
    for keys, items in groupby(Document(text, _OTHER_SECTIONS).items(), lambda item: item[1]):
        first = list(islice(items, _FIRST_ITEMS))
        is_labelled = not keys and isinstance(first[0][-1], dict) and "intent" in roles_among(first[0][-1], options)
        if is_labelled or any(_is_utterance(value, options) for *_, value in first):
            is_read = True
            yield from chain(first, items)  # noqa: B031 (it goes on where `first` ends)
        else:
            others[".".join(keys)] = first[0][-1]
    if not is_read:
        found = [f"{f'`{name}`' if name else 'It'} starts with {value!r:.120}." for name, value in others.items()]
        advice = "If a field holds the text, name it with --text-column." if found else ""
        raise NoUtterances(" ".join([f"{path} holds no utterances.", *found[:3], advice]).strip())
    # LUIS and Azure CLU list their intents' names.
    if names := [name for name in others if name.rpartition(".")[2] != "intents"]:
        log.warning("Left out of %s, as lists without utterances: %s.", path, ", ".join(names))


def _is_utterance(value: Any, options: ReadOptions, *, alone: bool = False) -> bool:
    """`alone` asks of a whole document, which is more often something that holds utterances."""
    match value:
        case dict() if dialogflow.is_intent(value) or is_label_studio_task(value):
            return True
        case dict() if alone:
            firsts = [each[0] for each in value.values() if isinstance(each, list) and each and not is_span(each[0])]
            if any(isinstance(each, dict) and roles_among(each, options) >= {"text", "intent"} for each in firsts):
                return False
            roles = roles_among(value, options)
            texts = roles_among([name for name, each in value.items() if not _holds_objects(each)], options)
            return bool(texts & {"text", "tokens"} and roles & {"intent", "slots"})
        case {"data": [{"text": _}, *_] | str()} | [str(), str() | dict()]:
            return True
    return isinstance(value, dict) and bool(roles_among(value, options) & {"text", "tokens"})


def _holds_objects(value: Any) -> bool:
    """Prodigy's and SLURP's tokens are objects too, but they have a text beside them."""
    return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(v, list | dict) for v in value[:1]))


def _not_json(place: Place, error: json.JSONDecodeError) -> ClnluError:
    found = error.doc[error.pos : error.pos + 20]
    return ClnluError(f"{place} is not valid JSON at column {error.colno} ({found!r}): {error.msg}.")


def _rows(place: Place, keys: tuple[str, ...], value: Any) -> Iterator[dict[str, Any]]:
    # A key such as `test` or `oos_test` gives its list a split.
    split = keys and SPLITS.get(keys[0].casefold().rpartition("_")[2])
    for row in _unwrapped(place, keys, value):
        yield {"split": split, **row} if split else row


def _unwrapped(place: Place, keys: tuple[str, ...], value: Any) -> Iterator[dict[str, Any]]:
    match value:
        case {"data": list(chunks)}:
            # Snips' benchmark lists utterances right under the intent, and Snips NLU under its `utterances`.
            intent = next((key for key in reversed(keys) if key != "utterances"), None)
            yield chunked_row(place, chunks) | {"intent": value.get("intent", intent)}
        case dict() if not value.keys().isdisjoint(dialogflow.PHRASE_KEYS):
            yield from dialogflow.intent_rows(place, value)
        case dict() if keys[-1:] == ("intents",) and "displayName" in value:  # a fallback intent has no phrases
            return
        case dict():
            yield value
        case [str(text), dict(annotations)]:  # as spaCy's examples are written
            yield {"text": text, **annotations}
        case [str(text), str(intent)]:
            yield {"text": text, "intent": intent}
        case _:
            raise ClnluError(f"{place}: {value!r:.80} is not an object with a text and its labels.")
