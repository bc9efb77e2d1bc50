"""Encoders that read whole words: their vocabulary, embeddings and tokenizer."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from clnlu_bench.data.words import tokenize
from clnlu_bench.models.encoder import Encoder
from clnlu_bench.models.growing import extended
from clnlu_bench.models.numerics import Dropout
from clnlu_bench.models.tokens import Text, Tokens
from clnlu_bench.models.word_vectors import word_vectors
from clnlu_bench.settings import EncoderSettings


class Vocabulary(nn.Module):
    """The words that training has met, numbered in the order of their arrival."""

    def __init__(self) -> None:
        super().__init__()
        self.sorted_ids: Tensor = nn.Buffer(torch.zeros(0, dtype=torch.long))
        self.numbers: Tensor = nn.Buffer(torch.zeros(0, dtype=torch.int32))

    def add(self, ids: Tensor) -> Tensor:
        """Add the words with these ids, and return those that were new."""
        words: Tensor = ids.unique()
        new = words[~torch.isin(words, self.sorted_ids)]
        count = len(self.numbers)
        numbers = torch.cat([self.numbers, torch.arange(count, count + len(new)).to(self.numbers)])
        self.sorted_ids, order = torch.cat([self.sorted_ids, new]).sort()
        self.numbers = numbers[order]
        return new

    def forward(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        """Whether each word is known, and its number if it is."""
        places = torch.searchsorted(self.sorted_ids, ids.contiguous()).clamp_(max=len(self.numbers) - 1)
        return self.sorted_ids[places] == ids, self.numbers[places]


class WordEmbedding(nn.Module):
    """Trainable vectors for a vocabulary. Other words keep the vectors that they are given."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.vocabulary = Vocabulary()
        self.weight = nn.Parameter(torch.zeros(0, size))

    def add(self, words: Tensor, start: Tensor) -> None:
        """Give the distinct, sorted `words` that are new their rows of `start`."""
        self.weight = extended(self.weight, start[torch.isin(words, self.vocabulary.add(words))])

    def forward(self, ids: Tensor, given: Tensor) -> Tensor:
        if not len(self.weight):
            return given
        known, numbers = self.vocabulary(ids)
        return torch.where(known[..., None], functional.embedding(numbers, self.weight), given)


class WordEncoder(Encoder):
    """Words start from pretrained vectors, which also serve words that training never met."""

    def __init__(self, settings: EncoderSettings, per_word: bool) -> None:
        super().__init__(settings, per_word)
        self.vectors = word_vectors(settings.vectors, settings.vector_size)
        self.embedding = WordEmbedding(self.vectors.size)
        self.dropout = Dropout(settings.dropout)

    def token_ids(self, utterances: Sequence[Text]) -> list[list[int]]:
        return [self.vectors.ids(tokenize(each) if isinstance(each, str) else each) for each in utterances]

    def grow(self, x: Tokens) -> None:
        words = x.ids[x.mask].unique()
        self.embedding.add(words, self.vectors(words))

    def embed(self, ids: Tensor) -> Tensor:
        embedded: Tensor = self.embedding(ids, self.vectors(ids))
        return embedded
