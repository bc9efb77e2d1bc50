"""Rasa's NLU training data in YAML."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from clnlu_bench.data.encodings import read_lines
from clnlu_bench.data.options import ReadOptions
from clnlu_bench.data.rows import Place, RawRow
from clnlu_bench.data.spans import join_chunks
from clnlu_bench.errors import ClnluError

# [text](entity), [text](entity:synonym), [text]{"entity": ...} or [text][{"entity": ...}, ...]
_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\(([^():]+)(?::[^()]*)?\)|(\{[^{}]*\})|\[(\{[^\[\]]*\})\])")
_DEEPEST = 50


def read_rasa(path: Path, options: ReadOptions) -> Iterator[RawRow]:
    """An intent's `metadata` and an example's give the other columns."""
    file = str(path)
    for document in _documents(path, "".join(read_lines(path, options.encoding))):
        for item in _children(_fields(document).get("nlu")):
            fields = _fields(item)
            if fields.keys() & {"synonym", "regex", "lookup"}:
                continue
            if "intent" not in fields or "examples" not in fields:
                raise ClnluError(f"{Place(file, item.start_mark.line + 1)} needs an `intent` with `examples`.")
            shared = _scalars(fields.get("metadata")) | {"intent": _scalars(item).get("intent")}
            for line, example, metadata in _examples(file, fields["examples"]):
                place = Place(file, line)
                yield place, shared | metadata | example_row(place, example)


def example_row(place: Place, example: str) -> dict[str, Any]:
    return join_chunks(_chunks(place, example))


def _documents(path: Path, text: str) -> list[Any]:
    """YAML's nodes. No object is ever built from them, and an intent named `no` or `007` stays text."""
    import yaml

    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        depth = 0
        for event in yaml.parse(text, loader):  # aliases multiply a file, and depth overflows the C stack
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEEPEST or isinstance(event, yaml.AliasEvent):
                place = Place(str(path), event.start_mark.line + 1 if event.start_mark else 1)
                raise ClnluError(f"{place}: YAML aliases, and nesting over {_DEEPEST} deep, are not read.")
        return list(yaml.compose_all(text, loader))
    except (yaml.YAMLError, UnicodeError) as error:
        reason = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise ClnluError(f"{path} is not valid YAML: {reason}.") from error


def _children(node: Any) -> list[Any]:
    return node.value if node and node.id == "sequence" else []


def _fields(node: Any) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in node.value if node and node.id == "mapping" else []:
        if fields.setdefault(str(key.value), value) is not value:  # one of the two would be lost
            raise ClnluError(f"The YAML key {key.value!r} on line {key.start_mark.line + 1} stands twice.")
    return fields


def _scalars(node: Any) -> dict[str, Any]:
    return {name: value.value for name, value in _fields(node).items() if value.id == "scalar"}


def _examples(file: str, node: Any) -> Iterator[tuple[int, str, dict[str, Any]]]:
    if node.id == "sequence":
        for child in node.value:
            text = child.value if child.id == "scalar" else _scalars(child).get("text", "")
            yield child.start_mark.line + 1, text, _scalars(_fields(child).get("metadata"))
    elif node.id == "scalar" and (node.style == "|" or not node.value):
        for line, text in enumerate(map(str.strip, node.value.split("\n")), start=node.start_mark.line + 2):
            if text.startswith("-"):
                yield line, text[1:], {}
            elif text and not text.startswith("#"):
                raise ClnluError(f"{Place(file, line)}: an example must start with `- `.")
    else:
        raise ClnluError(f"{Place(file, node.start_mark.line + 1)}: write `examples: |` above the examples.")


def _chunks(place: Place, example: str) -> Iterator[tuple[str, str | None]]:
    done = 0
    for match in _ENTITY.finditer(example):
        try:
            slot = match[2] or json.loads(f"[{match[3] or match[4]}]")[0]["entity"]
        except (ValueError, KeyError) as error:
            raise ClnluError(f'{place}: {match[0]} needs JSON of the form {{"entity": "name"}}.') from error
        yield from ((example[done : match.start()], None), (match[1], slot))
        done = match.end()
    yield example[done:], None
