"""Pretrained word vectors: read from a GloVe file, or derived from a Hugging Face encoder."""

import codecs
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xxhash
from numpy.typing import NDArray
from torch import Tensor

from clnlu_bench.errors import ClnluError
from clnlu_bench.models.encoder import Fixed
from clnlu_bench.pretrained import RANDOM_VECTORS, locate

# The spread of each dimension of derived and random vectors, which is about GloVe's.
SPREAD = 0.4
Vector = NDArray[np.float32]


def word_id(word: str) -> int:
    """A positive id that depends on the word alone, so ids reveal nothing of the rest of the stream."""
    return xxhash.xxh3_64_intdigest(word.encode(errors="surrogatepass")) >> 1 | 1


class WordVectors(Fixed):
    """A vector for every word. One that the source lacks gets a random vector, seeded by its id."""

    def __init__(self, source: str, size: int) -> None:
        self._recipe = source, size
        self._lookup: Callable[[str], Vector | None] = lambda _: None
        self.size, count = size, 0
        if source != RANDOM_VECTORS:
            path = locate(source).path
            self._lookup, self.size, count = _glove(path) if path.is_file() else _derived(source, size)
        self.megabytes = 4 * count * self.size / 1e6
        self._known = {0: np.zeros(self.size, np.float32)}
        self._tables: dict[torch.device, tuple[Tensor, Tensor]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return word_vectors, self._recipe

    def ids(self, words: Iterable[str]) -> list[int]:
        ids = []
        for word in map(str.lower, words):
            ids.append(key := word_id(word))
            if key not in self._known:
                vector = self._lookup(word)
                if vector is None:
                    vector = SPREAD * np.random.default_rng(key).standard_normal(self.size, np.float32)
                self._known[key] = vector
                self._tables.clear()
        return ids

    def __call__(self, ids: Tensor) -> Tensor:
        """The vectors (..., size) of words that have been through `ids`."""
        if ids.device not in self._tables:
            keys = sorted(self._known)
            table = torch.from_numpy(np.stack([self._known[key] for key in keys]))
            self._tables[ids.device] = torch.tensor(keys, device=ids.device), table.to(ids.device)
        sorted_ids, table = self._tables[ids.device]
        return torch.nn.functional.embedding(torch.searchsorted(sorted_ids, ids.contiguous()), table)


@cache
def word_vectors(source: str, size: int) -> WordVectors:
    return WordVectors(source, size)


def _glove(path: Path) -> tuple[Callable[[str], Vector | None], int, int]:
    """Index the lines, and parse only those that are asked for: a stream needs few of 400,000."""
    offsets: dict[bytes, int] = {}
    size = position = 0
    with path.open("rb") as file:
        for line in file:
            if fields := line.removeprefix(codecs.BOM_UTF8).split(maxsplit=1):
                offsets.setdefault(fields[0], position)
                if size < 2:  # word2vec's text format starts with a line of two counts
                    size = len(line.split()) - 1
            position += len(line)

    def lookup(word: str) -> Vector | None:
        if (offset := offsets.get(word.encode(errors="surrogatepass"))) is None:
            return None
        with path.open("rb") as file:
            file.seek(offset)
            return _numbers(file.readline().split()[1:], size, path)

    if size < 2:
        raise _not_glove(path)
    with path.open("rb") as file:
        file.seek(max(offsets.values()))
        _numbers(file.readline().split()[1:][-size:], size, path)
    return lookup, size, len(offsets)


def _numbers(fields: Sequence[bytes], size: int, path: Path) -> Vector:
    try:
        return np.array(fields, np.float32).reshape(size)
    except ValueError as error:
        raise _not_glove(path) from error


def _not_glove(path: Path) -> ClnluError:
    return ClnluError(f"{path} is not in GloVe's format: UTF-8 lines of a word and as many numbers as the first.")


def _derived(name: str, size: int) -> tuple[Callable[[str], Vector | None], int, int]:
    """A word is the mean of its pieces' input embeddings, centred and reduced by PCA."""
    from clnlu_bench.models.hugging_face import load_network, load_tokenizer

    pieces = load_network(name).get_input_embeddings().weight.detach().double()
    pieces = pieces - pieces.mean(0)
    axes = torch.linalg.eigh(pieces.T @ pieces).eigenvectors.flip(1)[:, :size]
    axes *= axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()  # the same signs on every machine
    reduced = pieces @ axes
    table = (SPREAD * reduced / reduced.std()).float().numpy()
    tokenizer = load_tokenizer(name).backend_tokenizer
    tokenizer.no_padding()

    def lookup(word: str) -> Vector | None:
        ids = tokenizer.encode(word, add_special_tokens=False).ids
        return table[ids].mean(0) if ids else None

    return lookup, table.shape[1], len(table)
