"""A model: an encoder and a head."""

from avalanche.models import MultiTaskModule
from torch import Tensor, nn

from clnlu_bench.models.encoder import Encoder, build_encoder
from clnlu_bench.models.examples import Examples, sent
from clnlu_bench.models.heads import Head, LabelHead, TaskHeads
from clnlu_bench.settings import EncoderSettings
from clnlu_bench.streams.stream import Kind


class Model(nn.Module):
    """Gives logits (B, C) for intents and (B, C, L) for slots, over the C labels seen so far."""

    def __init__(self, encoder: Encoder, head: Head) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = head

    @property
    def features_are_fixed(self) -> bool:
        """Whether the encoder's features are worth computing once and remembering."""
        return self.encoder.frozen

    def grow(self, train: Examples, dev: Examples) -> None:
        """Make room for a step's words and labels."""
        if not self.encoder.frozen:
            self.encoder.grow(train.x)
        both = Examples.cat([train, dev])
        self.head.grow(both.y, both.t)

    def forward(self, x: Tensor, t: Tensor | None = None) -> Tensor:
        # Avalanche's stock plugins leave task labels on the CPU.
        logits: Tensor = self.head(self.encoder(x), t if t is None else sent(t, x.device))
        return logits


class TaskModel(Model, MultiTaskModule):  # type: ignore[misc]
    """Avalanche passes task labels only to a `MultiTaskModule`."""


def build_head(kind: Kind, size: int) -> Head:
    return TaskHeads(size) if kind == "tasks" else LabelHead(size)


def build_model(kind: Kind, settings: EncoderSettings) -> Model:
    encoder = build_encoder(settings, per_word=kind == "slots")
    return (TaskModel if kind == "tasks" else Model)(encoder, build_head(kind, encoder.size))
