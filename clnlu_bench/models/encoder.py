"""What every encoder is: a tokenizer, and a network from token ids to features."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pkgutil import resolve_name
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from clnlu_bench import registry
from clnlu_bench.errors import ClnluError
from clnlu_bench.models.numerics import mixed_precision
from clnlu_bench.models.tokens import Text, Tokens, sent
from clnlu_bench.settings import EncoderSettings

CHECKING = ContextVar("checking", default=True)


@contextmanager
def checks(wanted: bool) -> Iterator[None]:
    """Whether pretrained checkpoints are checked. A kept model brings its own weights, and opens as it was trained."""
    token = CHECKING.set(wanted)
    try:
        yield
    finally:
        CHECKING.reset(token)


class Fixed:
    """A pretrained resource that learning never changes. It is neither copied, saved nor counted."""

    megabytes = 0.0

    def __deepcopy__(self, memo: object) -> Self:
        return self


class Encoder(nn.Module):
    """Gives features (B, L, size) if `per_word`, and otherwise (B, size).

    With `whole_first`, the mean of an utterance's features stands before its tokens', as its intent does in `y`.
    """

    size: int
    whole_first = False
    # Whether padding costs time, so that batches should hold utterances of like length.
    pays_for_padding = True
    remembered: "Remembered | None" = None

    def __init__(self, settings: EncoderSettings, per_word: bool) -> None:
        super().__init__()
        self.settings = settings
        self.per_word = per_word

    def token_ids(self, utterances: Sequence[Text]) -> list[list[int]]:
        """An id for each word. The utterances are lists of words if `per_word`, and otherwise texts."""
        raise NotImplementedError

    def pieces(self, utterances: Sequence[Text]) -> tuple[list[list[int]], list[list[bool]]]:
        """Ids, and whether each starts a word. An encoder that cuts words up defines this, and not `token_ids`."""
        rows = self.token_ids(utterances)
        return rows, [[self.per_word] * len(row) for row in rows]

    def encode(self, x: Tokens) -> Tensor:
        raise NotImplementedError

    def grow(self, x: Tokens) -> None:
        """Make room for the words of a step's training data."""

    def read_depths(self, count: int) -> None:
        """From now on, give the features of `count` evenly spaced layers side by side, if there are several."""

    def tokenize(self, utterances: Sequence[Text]) -> Tokens:
        rows, word_starts = self.pieces(utterances) if len(utterances) else ([], [])
        for utterance, row in zip(utterances, rows, strict=True):
            if not 0 < len(row) <= self.settings.max_length:
                text = utterance if isinstance(utterance, str) else " ".join(utterance)
                raise ClnluError(
                    f"The utterance {text[:60]!r} has {len(row)} tokens; this encoder takes 1 to "
                    f"{self.settings.max_length} (encoder.max_length)."
                )
        return Tokens.of(utterances, rows, word_starts)

    def forward(self, x: Tokens) -> Tensor:
        features = self._features(x)
        return torch.cat([mean_over_tokens(features, x)[:, None], features], 1) if self.whole_first else features

    def _features(self, x: Tokens) -> Tensor:
        if self.remembered is not None and (features := self.remembered.find(x)) is not None:
            return features
        with mixed_precision(x):
            return self.encode(x).float()

    @property
    def frozen(self) -> bool:
        return not any(parameter.requires_grad for parameter in self.parameters())

    def train(self, mode: bool = True) -> Self:
        """A frozen encoder runs without dropout, so that its features can be remembered."""
        return super().train(mode and not self.frozen)

    @torch.no_grad()
    def all_features(self, x: Tokens) -> Tensor:
        """Without dropout: one row an utterance or, if `per_word`, one row a token."""
        was_training = self.training
        self.eval()
        rows, owners = [], []
        for members, batch in x.by_length():
            rows.append(self(batch)[:, self.whole_first :][batch.mask] if self.per_word else self(batch))
            owners.append(members.repeat_interleave(batch.lengths.cpu()) if self.per_word else members)
        self.train(was_training)
        return torch.cat(rows)[sent(torch.cat(owners).argsort(stable=True), x.device)]


class Remembered:
    """The result of `all_features`, found again by a 64-bit hash of an utterance's tokens."""

    # Set when nothing else will be asked for. Checking would wait for the GPU.
    is_complete = False

    def __init__(self, x: Tokens, features: Tensor, per_word: bool) -> None:
        self.multipliers = sent(torch.from_numpy(np.random.default_rng(0).integers(2**63, size=x.shape[1])), x.device)
        self.hashes, order = self._hashes(x).sort(stable=True)
        self.starts = (x.lengths.cumsum(0) - x.lengths)[order] if per_word else order
        self.features = features
        self.per_word = per_word

    def _hashes(self, x: Tokens) -> Tensor:
        return ((x.ids + x.mask) * self.multipliers[: x.shape[1]]).sum(1)

    def find(self, x: Tokens) -> Tensor | None:
        if x.shape[1] > len(self.multipliers):
            return None
        hashes = self._hashes(x)
        places = torch.searchsorted(self.hashes, hashes, right=True) - 1
        if not (self.is_complete or torch.equal(self.hashes[places], hashes)):
            return None
        rows = self.starts[places]
        if self.per_word:
            rows = rows[:, None] + torch.arange(x.shape[1], device=x.device) * x.mask
        return self.features[rows]


def build_encoder(settings: EncoderSettings, per_word: bool) -> Encoder:
    path = registry.encoders().get(settings.name, "clnlu_bench.models.transformer:Transformer")
    encoder: Encoder = resolve_name(path)(settings, per_word)
    return encoder


def mean_over_tokens(states: Tensor, x: Tokens) -> Tensor:
    """Pool (B, L, d) to (B, d), leaving out padding."""
    real = x.mask[..., None]
    return (states.float() * real).sum(1) / real.sum(1)
