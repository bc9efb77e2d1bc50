"""A decoder-only model that writes an utterance's intent after it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import DynamicCache

from clnlu_bench.errors import ClnluError
from clnlu_bench.models.decoding import Decoder
from clnlu_bench.models.examples import IGNORE, Examples, by_position
from clnlu_bench.models.heads import Head
from clnlu_bench.models.hugging_face import load_output_embeddings, load_tokenizer
from clnlu_bench.models.model import Model
from clnlu_bench.models.numerics import mixed_precision
from clnlu_bench.models.tokens import Tokens, widened
from clnlu_bench.models.transformer import Transformer
from clnlu_bench.models.word_encoder import WordEmbedding
from clnlu_bench.problems.frame import NO_ANSWER
from clnlu_bench.settings import EncoderSettings


class TokenHead(Head):
    """The published output layer, for the tokens that training has met. The whole of it would cost ten times more."""

    def __init__(self, size: int, bears_bfloat16: bool) -> None:
        super().__init__()
        self.rows, self.bears_bfloat16 = WordEmbedding(size), bears_bfloat16

    def forward(self, states: Tensor) -> Tensor:
        with mixed_precision(states, self.bears_bfloat16):
            return functional.linear(states, self.rows.weight).float()

    def surprisal(self, states: Tensor, ids: Tensor, wanted: Tensor) -> Tensor:
        """The mean negative log-probability of the `wanted` of the `ids` (B, L), from states (B, L, d)."""
        known, numbers = self.rows.vocabulary(ids)
        targets = torch.where(wanted & known, numbers.long(), IGNORE)
        if states.is_cpu:  # a GPU would have to be waited for
            states, targets = by_position(states.movedim(-1, 1), targets)
        return functional.cross_entropy(self(states).flatten(0, -2), targets.flatten())

    def draw(self, states: Tensor, top_k: int) -> tuple[Tensor, Tensor]:
        """For each of the states (B, d), one of the `top_k` likeliest tokens, and its log-probability."""
        best = self(states).log_softmax(1).topk(min(top_k, len(self.rows.weight)))
        pick = torch.multinomial(best.values.exp(), 1) if top_k > 1 else torch.zeros_like(best.indices)
        ids = self.rows.vocabulary.sorted_ids[self.rows.vocabulary.numbers.argsort()]
        return ids[best.indices.gather(1, pick)[:, 0]], best.values.gather(1, pick)[:, 0]


class LanguageModel(Model):
    """An example reads: the utterance, a line break, the label's name, and the end of text.

    `answers` (C, A) holds what follows the utterance for each label, padded with `IGNORE`.
    """

    encoder: Transformer
    head: TokenHead

    def __init__(self, settings: EncoderSettings) -> None:
        encoder = Transformer(settings, per_word=False)
        if not encoder.is_causal:
            raise ClnluError(f"{settings.name} cannot write: that takes a decoder-only model.")
        super().__init__(encoder, TokenHead(encoder.size, encoder.bears_bfloat16))
        tokenizer = load_tokenizer(settings.name)
        self.line_break, self.end = tokenizer.encode("\n", add_special_tokens=False)[-1], tokenizer.eos_token_id
        self.answers: Tensor = nn.Buffer(torch.zeros(0, 0, dtype=torch.long))

    @property
    def features_are_fixed(self) -> bool:
        return False

    def name_labels(self, names: Sequence[str]) -> None:
        tokenizer = load_tokenizer(self.encoder.settings.name)
        for name in names[len(self.answers) :]:
            ids = self.answers.new_tensor(
                [[self.line_break, *tokenizer.encode(name, add_special_tokens=False), self.end]]
            )
            width = max(ids.shape[1], self.answers.shape[1])
            self.answers = torch.cat([widened(each, width, IGNORE) for each in (self.answers, ids)])

    def grow(self, train: Examples, dev: Examples) -> None:
        ids = torch.cat([train.x.ids[train.x.mask], self.answers[self.answers != IGNORE]]).unique()
        self.head.rows.add(ids, load_output_embeddings(self.encoder.settings.name)[ids.cpu()].to(ids.device))

    def forward(self, x: Tokens, t: Tensor | None = None) -> Tokens:  # type: ignore[override]
        """Nothing can be computed yet: `loss` goes on from the utterance with its answer, and `scored` without."""
        return x

    def loss(self, x: Tokens, y: Tensor, reduction: str = "mean") -> Tensor:  # type: ignore[override]
        """That of the answer's tokens."""
        whole = self._answered(x, y)
        is_answer = whole.mask & (torch.arange(whole.shape[1], device=x.device) > x.lengths[:, None])
        return self.head.surprisal(self.encoder.states(whole)[:, :-1], whole.ids[:, 1:], is_answer[:, 1:])

    def text_loss(self, x: Tokens, y: Tensor, prompts: Tensor) -> Tensor:
        """That of writing whole examples after `prompts` (B, P, d)."""
        whole = self._answered(x, y)
        states = self.encoder.states(whole, prompts)[:, prompts.shape[1] - 1 : -1]
        return self.head.surprisal(states, whole.ids, whole.mask)

    def scored(self, x: Tokens) -> Tensor:  # type: ignore[override]
        """The log-probability of the greedy answer at its label, and −∞ at all others."""
        ids, mask = functional.pad(x.ids, (0, 1), value=self.line_break), functional.pad(x.mask, (0, 1), value=True)
        written, likelihood = self._write(self.encoder.embedded(ids), mask, self.answers.shape[1] - 1, top_k=1)
        matches = (written[:, None] == self.answers[:, 1:]).all(2)
        return torch.where(matches, likelihood[:, None], -torch.inf)

    def decode(self, scores: Tensor, x: Tokens, decoder: Decoder | None = None) -> Tensor:
        best = scores.max(1)
        return torch.where(best.values.isfinite(), best.indices, NO_ANSWER)

    def confidence(self, scores: Tensor, y: Tensor, places: Tensor) -> Tensor:
        return scores.amax(1).exp()

    @torch.no_grad()
    def invent(self, prompts: Tensor, longest: int, top_k: int) -> Examples | None:
        """Sample an example after each of the `prompts` (B, P, d). Those that end in no label's name are dropped."""
        real = prompts.new_ones(prompts.shape[:2], dtype=torch.bool)
        written, _ = self._write(prompts, real, longest + self.answers.shape[1], top_k)
        labels = {tuple(row[row != IGNORE].tolist()): label for label, row in enumerate(self.answers.cpu())}
        found = []
        for row in (each[each != IGNORE].tolist() for each in written.cpu()):
            cut = max((at for at, token in enumerate(row) if token == self.line_break), default=0)
            if cut and tuple(row[cut:]) in labels:
                found.append((row[:cut], labels[tuple(row[cut:])]))
        if not found:
            return None
        rows, y = zip(*found, strict=True)
        texts = load_tokenizer(self.encoder.settings.name).batch_decode(list(rows))
        x = Tokens.of(texts, rows, [[False] * len(row) for row in rows])
        return Examples(x, torch.tensor(y), torch.zeros(len(y), dtype=torch.long)).to(prompts.device)

    def _answered(self, x: Tokens, y: Tensor) -> Tokens:
        answers = self.answers[y]
        real = torch.cat([x.mask, answers != IGNORE], 1)
        mask, order = real.sort(dim=1, descending=True, stable=True)
        ids = torch.cat([x.ids, answers], 1).gather(1, order) * mask
        return Tokens(ids, mask, torch.zeros_like(mask), np.asarray(x.texts))

    def _write(self, embedded: Tensor, mask: Tensor, most: int, top_k: int) -> tuple[Tensor, Tensor]:
        """Tokens (B, `most`) up to the end of text, padded with `IGNORE`, and their log-probability (B,)."""
        cache, written = DynamicCache(), mask.new_full((len(mask), most), IGNORE, dtype=torch.long)
        writing, likelihood = torch.arange(len(mask), device=mask.device), embedded.new_zeros(len(mask))
        for place in range(most):
            tokens, chances = self.head.draw(self.encoder.continued(embedded, mask, cache)[:, -1], top_k)
            written[writing, place] = tokens
            likelihood[writing] += chances
            if not len(going := (tokens != self.end).nonzero()[:, 0]):
                break
            cache.batch_select_indices(going)
            writing, mask = writing[going], functional.pad(mask[going], (0, 1), value=True)
            embedded = self.encoder.embedded(tokens[going, None])
        return written, likelihood
