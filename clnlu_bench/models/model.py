"""The network: an encoder and a head."""

from collections.abc import Sequence
from pkgutil import resolve_name

import torch
from avalanche.models import MultiTaskModule
from torch import Tensor, nn

from clnlu_bench.models.decoding import Decoder
from clnlu_bench.models.encoder import Encoder, build_encoder
from clnlu_bench.models.examples import Examples
from clnlu_bench.models.heads import Head
from clnlu_bench.models.tokens import Tokens, sent
from clnlu_bench.problems.problem import problem_named
from clnlu_bench.settings import EncoderSettings


class Model(nn.Module):
    """Gives logits over the C labels so far: (B, C) for intents, (B, C, L) for slots, (B, C, 1 + L) for frames."""

    # The board's, once a step has been learned.
    board_decoder = Decoder()

    def __init__(self, encoder: Encoder, head: Head) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = head

    @property
    def features_are_fixed(self) -> bool:
        """Whether the encoder's features are worth computing once and remembering."""
        return self.encoder.frozen

    def name_labels(self, names: Sequence[str]) -> None:
        """Be told the names of the labels so far, before each `grow`."""

    def grow(self, train: Examples, dev: Examples) -> None:
        """Make room for a step's words and labels."""
        if not self.encoder.frozen:
            self.encoder.grow(train.x)
        both = Examples.cat([train, dev])
        self.head.grow(both.y, both.t)

    def forward(self, x: Tokens, t: Tensor | None = None) -> Tensor:
        # Avalanche's stock plugins leave task labels on the CPU.
        logits: Tensor = self.head(self.encoder(x), t if t is None else sent(t, x.device))
        return logits

    def loss(self, logits: Tensor, y: Tensor, reduction: str = "mean") -> Tensor:
        return self._as_head().loss(logits, y, reduction)

    def scored(self, output: Tensor) -> Tensor:
        """The labels' scores, from what `forward` gave."""
        return output

    def decode(self, scores: Tensor, x: Tokens, decoder: Decoder | None = None) -> Tensor:
        """Label ids, laid out as `y` is."""
        return self._as_head().decode(scores, x, decoder or self.board_decoder)

    def confidence(self, scores: Tensor, y: Tensor, places: Tensor) -> Tensor:
        """The probability (B,) that the labels `y` are right at all the `places`."""
        chosen = self._as_head().probabilities(scores.float()).gather(1, (y * places)[:, None])[:, 0]
        return torch.where(places, chosen, 1).reshape(len(y), -1).prod(1)

    def merged(self, one: Tensor, other: Tensor) -> Tensor:
        return self._as_head().merged(one, other)

    def _as_head(self) -> Head:
        """Any layer may serve as the head, and then has the usual loss and decoding."""
        return self.head if isinstance(self.head, Head) else Head()


class TaskModel(Model, MultiTaskModule):  # type: ignore[misc]
    """Avalanche passes task labels only to a `MultiTaskModule`."""


def build_head(kind: str, size: int) -> Head:
    head: Head = resolve_name(problem_named(kind).head)(size)
    return head


def build_model(kind: str, settings: EncoderSettings) -> Model:
    encoder = build_encoder(settings, problem_named(kind).per_word)
    encoder.whole_first = problem_named(kind).is_joint
    return (TaskModel if problem_named(kind).task_known else Model)(encoder, build_head(kind, encoder.size))
