"""What the closed-form strategies share: a frozen encoder, and a linear head solved from running sums."""

import math
from typing import Annotated, ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from clnlu_bench import IGNORE, IMPOSSIBLE, Head, Learner, Model, Search, Strategy, TaskLabels, build_head, widened

# Lifted features can be thousands wide, so they are added this many rows at a time.
CHUNK = 512


class SolvedHead(Head):
    """One classifier over all labels, whichever task they came with. A known task only narrows the choice."""

    def __init__(self, size: int, by_task: bool) -> None:
        super().__init__()
        self.tasks = TaskLabels() if by_task else None
        self.counts: Tensor = nn.Buffer(torch.zeros(0))
        self.weight: Tensor = nn.Buffer(torch.zeros(size, 0))
        self.bias: Tensor = nn.Buffer(torch.zeros(0))

    def grow(self, y: Tensor, t: Tensor) -> None:
        labels = max(len(self.counts), int(y.max()) + 1)
        self.counts, self.weight, self.bias = (widened(each, labels) for each in (self.counts, self.weight, self.bias))
        if self.tasks is not None:
            self.tasks.add(y, t)

    def lift(self, features: Tensor) -> Tensor:
        """The features that the head is linear in."""
        return functional.normalize(features, dim=-1)

    def add(self, lifted: Tensor, y: Tensor) -> None:
        self.counts += y.bincount(minlength=len(self.counts))

    def solve(self) -> None:
        """Bring `weight` (size, C) and `bias` (C,) up to date with what was added."""

    def probabilities(self, scores: Tensor) -> Tensor:
        """Regression on one-hot labels estimates them, and a cosine is on their scale."""
        return scores.clamp(0, 1)

    def merged(self, one: Tensor, other: Tensor) -> Tensor:
        return torch.maximum(one, other) + torch.minimum(one, other).clamp(min=0)

    def learn(self, learner: Learner) -> None:
        """Freeze the encoder, and take in the step's training data."""
        learner.model.encoder.requires_grad_(False)
        y = learner.train_data.y
        self.absorb(learner.features(learner.train_data), y[y != IGNORE])

    def absorb(self, features: Tensor, y: Tensor) -> None:
        if self.tasks is None:
            self.grow(y, y)
        for part, labels in zip(features.split(CHUNK), y.split(CHUNK), strict=True):
            self.add(self.lift(part), labels)
        self.solve()

    def forward(self, features: Tensor, t: Tensor) -> Tensor:
        scores = (self.lift(features) @ self.weight + self.bias).masked_fill(self.counts == 0, IMPOSSIBLE / 2)
        return self.narrowed(scores, t)

    def narrowed(self, scores: Tensor, t: Tensor) -> Tensor:
        if self.tasks is None:
            return scores.movedim(-1, 1)
        labels, _ = self.tasks(t)
        return self.tasks.spread(scores.gather(1, labels.clamp(min=0)), labels)


class LogOdds(SolvedHead):
    """Its scores are logarithms of probabilities, up to a constant."""

    def probabilities(self, scores: Tensor) -> Tensor:
        return scores.softmax(1)

    def merged(self, one: Tensor, other: Tensor) -> Tensor:
        return torch.logaddexp(one, other)


class SummingHead(SolvedHead):
    """Keeps the sum (size, C) of each label's features."""

    def __init__(self, size: int, by_task: bool) -> None:
        super().__init__(size, by_task)
        self.sums: Tensor = nn.Buffer(torch.zeros(size, 0))

    def add(self, lifted: Tensor, y: Tensor) -> None:
        super().add(lifted, y)
        self.sums = widened(self.sums, len(self.counts)).index_add_(1, y, lifted.T)


class FourierFeatures(nn.Module):
    """Random features whose products approximate the kernel exp(−γ‖u − v‖²) (Rahimi and Recht 2007)."""

    def __init__(self, size: int, features: int, gamma: float) -> None:
        super().__init__()
        self.frequencies: Tensor = nn.Buffer(math.sqrt(2 * gamma) * torch.randn(size, features))
        self.phases: Tensor = nn.Buffer(2 * math.pi * torch.rand(features))

    def forward(self, points: Tensor) -> Tensor:
        return math.sqrt(2 / len(self.phases)) * torch.cos(points @ self.frequencies + self.phases)


def train_base(learner: Learner, depths: int = 1) -> None:
    """Train the encoder under the usual head, so that this is the base stage that the other rows share."""
    model, solved = learner.model, learner.model.head
    model.encoder.read_depths(1)
    model.head = build_head(learner.setup.kind, model.encoder.size).to(learner.device)
    model.grow(learner.train_data, learner.dev_data)
    learner.run_epochs()
    model.encoder.read_depths(depths)
    model.head = solved


class ClosedForm(Strategy):
    """`base_stage` says whether the encoder is first trained on the base data. By default a pretrained
    encoder is used as published, and one that starts from word vectors alone is trained."""

    class Settings(Strategy.Settings):
        base_stage: bool | None = None
        depths: Annotated[int, Search(1, 3, problems=("tasks", "classes", "frames"))] = Field(1, ge=1)

    settings: Settings
    works_with: ClassVar[tuple[str, ...]] = ("slots", "tasks", "classes", "frames")

    def make_head(self, size: int, by_task: bool) -> SolvedHead:
        raise NotImplementedError

    def build_model(self, learner: Learner) -> Model:
        model = super().build_model(learner)
        model.encoder.read_depths(self.settings.depths)
        model.head = self.make_head(model.encoder.size, learner.setup.problem.task_known)
        return model

    def fit(self, learner: Learner) -> None:
        wanted, head = self.settings.base_stage, learner.model.head
        if learner.is_base and (learner.setup.encoder.reads_words if wanted is None else wanted):
            train_base(learner, self.settings.depths)
        assert isinstance(head, SolvedHead)
        head.learn(learner)
