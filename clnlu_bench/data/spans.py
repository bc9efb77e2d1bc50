"""Turns character spans into words and tags."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import regex

from clnlu_bench.data.rows import UnusableRow, tidy
from clnlu_bench.data.words import tokenize

Span = tuple[int, int, str]

_KEYS = (
    ("start", "start_offset", "startPos", "begin"),
    ("end", "end_offset"),
    ("label", "labels", "slot", "slot_name", "entity", "type", "tag", "name"),
)
# LUIS gives a span's first and last character, and Azure CLU its first and its length.
_LUIS_KEYS = (("startPos", "startCharIndex"), ("endPos", "endCharIndex"), ("entity", "entityName"))
# Two letters or digits, in a script that puts a space after each word.
_TWO_LETTERS = regex.compile(
    r"[\w--[_\p{Han}\p{Hira}\p{Kana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]]{2}", regex.VERSION1
)


class Tagged(NamedTuple):
    """`cut` is the text of a span that starts or ends inside a word, if there is one."""

    tokens: tuple[str, ...]
    tags: tuple[str, ...]
    cut: str | None


def tag_spans(text: str, spans: Iterable[Any]) -> Tagged:
    """Offsets count the characters of `text` as it was written. A word is split where a span cuts it."""
    tokens: list[str] = []
    tags: list[str] = []
    cut, done = None, 0
    words_of = tokenize if text.isascii() and "\0" not in text else lambda piece: tokenize(tidy(piece))
    for start, end, slot in sorted({_span(text, each) for span in spans for each in _from_microsoft(text, span)}):
        if start < done:
            raise UnusableRow(f"the span {start}–{end} overlaps another, and a word can have only one tag")
        before, inside = words_of(text[done:start]), words_of(text[start:end])
        if not inside:
            raise UnusableRow(f"the span {start}–{end} covers no word")
        tokens += before + inside
        tags += ["O"] * len(before) + [sys.intern(f"B-{slot}")] + [sys.intern(f"I-{slot}")] * (len(inside) - 1)
        if _is_inside_word(text, start) or _is_inside_word(text, end):
            cut = text[start:end]
        done = end
    after = words_of(text[done:])
    return Tagged((*tokens, *after), (*tags, *["O"] * len(after)), cut)


def join_chunks(chunks: Iterable[tuple[str, str | None]]) -> dict[str, Any]:
    """The text and spans of a row, from pieces of text that each have a slot or none."""
    text, spans = "", []
    for piece, slot in chunks:
        if slot:
            spans.append((len(text), len(text) + len(piece), slot))
        text += piece
    return {"text": text, "spans": spans}


def is_span(value: Any) -> bool:
    if isinstance(value, dict):
        starts, names = (*_KEYS[0], *_LUIS_KEYS[0], "offset"), (*_KEYS[2], *_LUIS_KEYS[2], "category")
        return _first(value, starts) is not None and _first(value, names) is not None
    return isinstance(value, list | tuple) and [type(each) for each in value] == [int, int, str]


def _from_microsoft(text: str, span: Any) -> list[Any]:
    """LUIS and Azure CLU count UTF-16 units. Of LUIS's nested entities, the innermost are the slots."""
    if not isinstance(span, dict) or "end" in span:
        return [span]
    if isinstance(span.get("children"), list) and span["children"]:
        return [each for child in span["children"] for each in _from_microsoft(text, child)]
    start, last, name = (_first(span, keys) for keys in _LUIS_KEYS)
    if type(span.get("offset")) is type(span.get("length")) is int:
        start, last, name = span["offset"], span["offset"] + span["length"] - 1, span.get("category", name)
    if type(start) is not int or type(last) is not int:
        return [span]
    units = text.encode("utf-16-le", "surrogatepass")
    if not 0 <= start <= last < len(units) // 2:
        return [(start, last + 1, name)]
    return [(*(len(units[: 2 * end].decode("utf-16-le", "surrogatepass")) for end in (start, last + 1)), name)]


def _is_inside_word(text: str, offset: int) -> bool:
    return (
        0 < offset < len(text) and " " not in (pair := text[offset - 1 : offset + 1]) and bool(_TWO_LETTERS.match(pair))
    )


def _span(text: str, span: Any) -> Span:
    values = span
    try:
        if isinstance(span, dict):
            values = [_first(span, keys) for keys in _KEYS]
        start, end, slot = values
        (slot,) = slot if isinstance(slot, list) else [slot]
        first, last, name = int(start), int(end), tidy(slot)
        if not name or first != float(start) or last != float(end):
            raise ValueError
    except (TypeError, ValueError, OverflowError):
        raise UnusableRow(f"{span!r:.80} is not a span with a start, an end and a label") from None
    if not 0 <= first < last <= len(text):
        raise UnusableRow(f"the span {first}–{last} does not lie within the text's {len(text)} characters")
    if isinstance(span, dict) and "text" in span and tidy(span["text"]) != tidy(text[first:last]):
        raise UnusableRow(f"the span {first}–{last} covers {text[first:last]!r}, not {span['text']!r}")
    return first, last, name


def _first(span: Mapping[str, Any], keys: tuple[str, ...]) -> Any:
    for key in keys:
        if key in span:
            return span[key]
    return None
