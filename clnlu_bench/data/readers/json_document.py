"""Walks a JSON document item by item, which gives each its line and never holds them all."""

import json
import re
from collections.abc import Container, Iterator
from typing import Any

_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder()

Item = tuple[int, tuple[str, ...], Any]  # the line, the keys that lead to its list, the value


class Document:
    """What stands under a key in `passed_over` is not looked into."""

    def __init__(self, text: str, passed_over: Container[str]) -> None:
        self.text, self.position, self.passed_over = text, 0, passed_over
        self.line, self.counted = 1, 0

    def items(self) -> Iterator[Item]:
        if self._peek():
            yield from self._items_under(())
        if self._peek():
            raise json.JSONDecodeError("Extra data", self.text, self.position)

    def _items_under(self, keys: tuple[str, ...]) -> Iterator[Item]:
        opening = self._peek()
        if opening not in ("[", "{") or any(key in self.passed_over for key in keys[-1:]):
            self._value()
            return
        closing = "]" if opening == "[" else "}"
        self._take(opening)
        while self._peek() != closing:
            if opening == "[":
                self.line += self.text.count("\n", self.counted, self.position)
                self.counted = self.position
                yield self.line, keys, self._value()
            else:
                key = str(self._value())
                self._take(":")
                yield from self._items_under((*keys, key))
            if self._peek() != closing:
                self._take(",")
        self._take(closing)

    def _peek(self) -> str:
        if space := _SPACE.match(self.text, self.position):
            self.position = space.end()
        return self.text[self.position : self.position + 1]

    def _take(self, mark: str) -> None:
        if self._peek() != mark:
            raise json.JSONDecodeError(f"Expecting {mark!r}", self.text, self.position)
        self.position += 1

    def _value(self) -> Any:
        value, self.position = _DECODER.raw_decode(self.text, self.position)
        return value
