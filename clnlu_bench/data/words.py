"""Cuts raw text into the words that carry slot tags."""

import re
from collections.abc import Sequence

import regex

# A Chinese character; or a word in any other script, with its accents; or any one visible character.
_TOKEN = regex.compile(r"\p{Han}|[\w--\p{Han}]+|\S", regex.VERSION1)
_ASCII_TOKEN = re.compile(r"\w+|\S")  # the same for ASCII, several times faster
MOST_MISJUDGED = 0.15


def tokenize(text: str) -> list[str]:
    """Split at whitespace and around punctuation. Tokens joined by spaces give the same tokens again."""
    return _ASCII_TOKEN.findall(text) if text.isascii() else _TOKEN.findall(" ".join(text.split()))


def is_mostly_chinese(text: str) -> bool:
    """Whether Chinese characters outnumber other words, in a text that kana do not mark as Japanese."""
    chinese, kana = len(regex.findall(r"\p{Han}", text)), len(regex.findall(r"[\p{Hira}\p{Kana}]", text))
    return 2 * chinese > len(tokenize(text)) and chinese > 10 * kana


def is_english(texts: Sequence[str]) -> bool:
    """One utterance is too short to judge, so they are judged in batches, of which a few may be misjudged."""
    import chardet

    batches = [" ".join(texts[start : start + 30]).encode() for start in range(0, len(texts), 30)]
    others = sum(chardet.detect(batch)["language"] not in ("en", None) for batch in batches)
    return others <= MOST_MISJUDGED * len(batches)
