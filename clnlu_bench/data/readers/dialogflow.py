"""Dialogflow's intents: as ES and CX export an agent, and as their APIs give them."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from clnlu_bench.data.encodings import read_lines
from clnlu_bench.data.readers.chunks import chunked_row
from clnlu_bench.data.rows import Place
from clnlu_bench.errors import ClnluError

PHRASE_KEYS = ("userSays", "trainingPhrases", "training_phrases")
_PHRASE_FILE = re.compile(r"(.+)_usersays_([\w-]+)")


def phrase_files(folder: Path) -> list[Path]:
    """Those of an exported agent or of its folder of intents. An intent's name says nothing of a split."""
    patterns = ["*_usersays_*.json"]
    if (folder / "agent.json").is_file():
        patterns = ["intents/*_usersays_*.json", "intents/*/trainingPhrases/*.json"]
    found = [path for pattern in patterns for path in folder.glob(pattern)]
    return sorted(found or (folder.glob("intents/*.json") if len(patterns) > 1 else ()))


def columns_of_file(path: Path, encoding: str | None) -> dict[str, Any]:
    """A file of phrases has its intent's name in another file."""
    if match := _PHRASE_FILE.fullmatch(path.stem):
        described, language = path.with_name(f"{match[1]}.json"), match[2]
    elif path.parent.name == "trainingPhrases":
        described, language = path.parent.parent / f"{path.parent.parent.name}.json", path.stem
    else:
        return {}
    try:
        intent = json.loads("".join(read_lines(described, encoding))) if described.is_file() else {}
        return {"intent": name_of(intent) or described.stem, "language": language}
    except (ValueError, AttributeError) as error:
        raise ClnluError(f"{described} is not a Dialogflow intent in JSON.") from error


def name_of(intent: Mapping[str, Any]) -> Any:
    return intent.get("displayName") or intent.get("display_name") or intent.get("name")


def is_intent(value: Any) -> bool:
    return isinstance(value, dict) and any(isinstance(value.get(key), list) for key in PHRASE_KEYS)


def intent_rows(place: Place, intent: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for phrase in (each for key in PHRASE_KEYS for each in intent.get(key) or ()):
        chunks = phrase.get("data", phrase.get("parts")) if isinstance(phrase, dict) else None
        yield chunked_row(place, chunks) | {"intent": name_of(intent)}
