"""Writes settings into a `board.toml`, and leaves the rest of the file as its author wrote it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from clnlu_bench.files import write_text


def apply_settings(path: Path, shared: Mapping[str, Any], by_row: Mapping[str, Mapping[str, Any]]) -> None:
    """`shared` is for the whole board. Keys are spelt as for `--set`."""
    board = tomlkit.parse(path.read_text(encoding="utf-8-sig"))
    for key, value in shared.items():
        _set(board, ["settings", *key.split(".")], value)
    for name, settings in by_row.items():
        for key, value in settings.items():
            _set(board, ["rows", name, "settings", *key.split(".")], value)
    write_text(path, tomlkit.dumps(board))


def _set(table: Any, keys: list[str], value: Any) -> None:
    """A key may be nested, as `train.lr`, or quoted, as `"train.lr"`."""
    first, *rest = keys
    if (quoted := ".".join(keys)) in table or not rest:
        table[quoted] = value
    elif isinstance(inner := table.get(first), InlineTable):
        # It is made anew, since tomlkit breaks the line of one that gains dotted keys.
        _set(plain := inner.unwrap(), rest, value)
        table[first] = tomlkit.inline_table()
        table[first].update(plain)
    elif first in table or type(table) is dict:
        _set(table.setdefault(first, {}), rest, value)
    else:
        table[tomlkit.key(keys)] = value
