"""A tagger whose output layer differs by domain, and which finds an utterance's domain by ridge regression."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from clnlu_bench import IMPOSSIBLE, Encoder, Examples, Model, Tokens, Transformer, WordEncoder, widened

from ._moments import matrix
from ._recursive import RecursiveHead

# A step is a new domain if most of its utterances have a new label, and this share can be told from all earlier ones.
APART = 0.8
LEAST_PROBABILITY = 1e-6
# An encoder from another package shows no vectors, so each id is given a pattern of this many numbers.
PATTERN_SIZE = 200


class Tagger(Model):
    """A domain's `offsets` (domains, C, d + 1) are added to the output layer. The first domain's are zero.

    Those of a new domain are its `opening` until its step ends. In training, a batch's `t` is its one domain.
    """

    def __init__(self, plain: Model, finder: RecursiveHead) -> None:
        super().__init__(plain.encoder, plain.head)
        self.finder = finder
        self.offsets: Tensor = nn.Buffer(torch.zeros(1, 0, plain.encoder.size + 1))
        self.opening: nn.Parameter | None = None
        self.register_load_state_dict_pre_hook(_migrate)  # type: ignore[no-untyped-call]

    def grow(self, train: Examples, dev: Examples) -> None:
        super().grow(train, dev)
        self.offsets = widened(self.offsets.mT, len(matrix(self.head))).mT.contiguous()

    def forward(self, x: Tokens, t: Tensor | None = None) -> Tensor:
        if self.training and t is not None:
            return self.tagged(x, t[:1])
        return self.tagged(x, self.finder(self.summary(x), None).argmax(1))

    def tagged(self, x: Tokens, domains: Tensor) -> Tensor:
        features = self.encoder(x)
        logits: Tensor = self.head(features)
        offsets = self.offsets if self.opening is None else torch.cat([self.offsets, self.opening])
        return logits if len(offsets) == 1 else logits + offsets[domains] @ functional.pad(features, (0, 1), value=1).mT

    def summary(self, x: Tokens) -> Tensor:
        """What the finder reads must never change: the mean and the maximum of the words' fixed vectors."""
        vectors, real = fixed_vectors(self.encoder, x), x.mask[..., None]
        parts = (functional.normalize(vectors, dim=-1) * real).sum(1), vectors.masked_fill(~real, IMPOSSIBLE).amax(1)
        return torch.cat([functional.normalize(each) for each in parts], 1).detach()

    def place(self, data: Examples, is_new: Tensor) -> Tensor:
        """Teach the finder, and give each utterance's domain. `is_new` is laid out as `y`, and marks new labels."""
        summaries, domains = self.summary(data.x), torch.zeros_like(data.t)
        if len(self.finder.counts):
            domains = self.finder(summaries, None).argmax(1)
            if is_new.any(1).float().mean() > 0.5 and self._stand_apart(summaries):
                domains = torch.full_like(domains, self.open())
        self.finder.absorb(summaries, domains)
        return domains

    def _stand_apart(self, summaries: Tensor) -> bool:
        trial, (taught, asked) = copy.deepcopy(self.finder), (summaries[::2], summaries[1::2])
        trial.absorb(taught, torch.full((len(taught),), len(self.offsets), device=taught.device))
        return bool(len(asked) and (trial(asked, None).argmax(1) == len(self.offsets)).float().mean() >= APART)

    def open(self) -> int:
        """Its offsets have met no earlier data, so nothing holds them. They start as the last domain's."""
        self.opening = nn.Parameter(self.offsets[-1:].clone())
        return len(self.offsets)

    def close(self) -> None:
        if self.opening is not None:
            self.offsets, self.opening = torch.cat([self.offsets, self.opening.detach()]), None


def _migrate(tagger: Tagger, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """A kept model of 0.1.0 has no finder. It gets one that knows a single domain."""
    if f"{prefix}offsets" not in state:
        tagger.finder.grow(*[torch.zeros(1, dtype=torch.long)] * 2)
        state |= tagger.finder.state_dict(prefix=f"{prefix}finder.") | {f"{prefix}offsets": tagger.offsets}


class FrameTagger(Tagger):
    """The finder gives the intent, and each intent has its domain. It reads a pretrained encoder as published."""

    def __init__(self, plain: Model, finder: RecursiveHead, reader: Encoder | None) -> None:
        super().__init__(plain, finder)
        self.reader = reader
        self.domain_of: Tensor = nn.Buffer(torch.zeros(0, dtype=torch.long))

    def summary(self, x: Tokens) -> Tensor:
        return super().summary(x) if self.reader is None else self.reader.all_features(x)

    def forward(self, x: Tokens, t: Tensor | None = None) -> Tensor:
        """The first place holds the logarithms of the finder's scores. Training has no use for it."""
        if self.training and t is not None:
            logits = self.tagged(x, t[:1])
            return torch.cat([logits[..., :1].detach(), logits[..., 1:]], 2)
        scores = self.finder(self.summary(x), None)
        logits = self.tagged(x, self.domain_of[scores.argmax(1)])
        intents = torch.where(self.finder.counts > 0, scores.clamp(min=LEAST_PROBABILITY).log(), IMPOSSIBLE)
        return torch.cat([widened(intents, logits.shape[1], IMPOSSIBLE)[..., None], logits[..., 1:]], 2)

    def confidence(self, scores: Tensor, y: Tensor, places: Tensor) -> Tensor:
        return scores[..., 0].gather(1, y[:, :1])[:, 0].exp().clamp(max=1)

    def place(self, data: Examples, is_new: Tensor) -> Tensor:
        """New intents that are most of a step open a domain. Otherwise each joins the one that it is taken for."""
        summaries, intents, is_new = self.summary(data.x), data.y[:, 0], is_new[:, 0]
        self.domain_of = widened(self.domain_of, max(len(self.domain_of), int(intents.max()) + 1))
        if len(self.finder.counts) and is_new.float().mean() > 0.5:
            self.domain_of[intents[is_new]] = self.open()
        elif len(self.finder.counts):
            taken_for = self.domain_of[self.finder(summaries, None).argmax(1)]
            for intent in intents[is_new].unique():
                self.domain_of[intent] = taken_for[intents == intent].bincount().argmax()
        self.finder.absorb(summaries, intents)
        return self.domain_of[intents]


def fixed_vectors(encoder: Encoder, x: Tokens) -> Tensor:
    """A vector (B, L, d) for each token that no step after the base changes."""
    if isinstance(encoder, WordEncoder):
        return encoder.vectors(x.ids)
    if isinstance(encoder, Transformer):
        return encoder.embedded(x.ids)
    rates = torch.arange(1, PATTERN_SIZE + 1, device=x.device).double().sqrt()
    return torch.sin(x.ids[..., None] % 2**20 * rates).float()
