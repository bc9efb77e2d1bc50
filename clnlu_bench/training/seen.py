"""Knows an utterance again in the forms in which a strategy may store it: as token ids, text or words."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import regex
import torch
from torch import Tensor

from clnlu_bench.models.tokens import Tokens

# What a tokenizer adds or drops on the way to ids and back.
INESSENTIAL = regex.compile(r"\[[a-z]+\]|</?[a-z]+>|[^\p{L}\p{N}]")
# Such a string is far more likely a key or a layer's name than an utterance.
NAME = regex.compile(r"[!-~]*")
ID_TYPES = (torch.long, torch.int32, torch.int16)


def text_key(text: str) -> bytes:
    return f"text {INESSENTIAL.sub('', unicodedata.normalize('NFKD', text).casefold())}".encode()


def row_keys(ids: Tensor) -> Iterator[bytes]:
    """For each utterance, bytes that do not depend on how far it is padded."""
    return (row.tobytes().rstrip(b"\0") for row in ids.cpu().numpy())


class SeenUtterances:
    """The utterances that a learner has been given."""

    def __init__(self) -> None:
        self._keys: set[bytes] = set()
        self._labels: set[str] = set()

    def add(self, x: Tokens, labels: Iterable[str]) -> None:
        self._keys.update(row_keys(x.ids), (text_key("".join(text)) for text in x.texts))
        self._keys -= {b"", text_key("")}
        self._labels.update(labels)

    def count(self, item: object) -> int:
        """How many of them `item` is."""
        if isinstance(item, Tensor) and item.dtype in ID_TYPES and item.dim() and item.numel():
            return sum(key in self._keys for key in row_keys(item.reshape(-1, item.shape[-1]).long()))
        if isinstance(item, str):
            lines = [] if item in self._labels else item.splitlines()
            return sum(text_key(line) in self._keys for line in lines if not NAME.fullmatch(line))
        if isinstance(item, bytes):
            return (item.rstrip(b"\0") in self._keys) + self.count(item.decode(errors="replace"))
        if isinstance(item, (list, tuple)) and item:
            return self._count_sequence(item)
        return 0

    def _count_sequence(self, items: Sequence[object]) -> int:
        if all(type(each) is int and abs(each) < 2**63 for each in items):
            return self.count(torch.from_numpy(np.array(items)))
        words = [each for each in items if isinstance(each, str)]
        return self.count(" ".join(words)) if 1 < len(words) == len(items) and not self._labels >= set(words) else 0
