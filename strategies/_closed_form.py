"""What the closed-form strategies share: a frozen encoder, and a linear head that is solved from running sums."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from clnlu_bench import IGNORE, IMPOSSIBLE, Head, Learner, Model, Strategy, TaskLabels, build_head, widened


class SolvedHead(Head):
    """One classifier over all labels, whichever task they came with. A known task only narrows the choice."""

    def __init__(self, size: int, by_task: bool) -> None:
        super().__init__()
        self.tasks = TaskLabels() if by_task else None
        self.sums: Tensor = nn.Buffer(torch.zeros(size, 0))
        self.counts: Tensor = nn.Buffer(torch.zeros(0))
        self.weight: Tensor = nn.Buffer(torch.zeros(size, 0))
        self.bias: Tensor = nn.Buffer(torch.zeros(0))

    def grow(self, y: Tensor, t: Tensor) -> None:
        labels = max(len(self.counts), int(y.max()) + 1)
        self.sums, self.counts, self.bias = (
            widened(each, labels) for each in (self.sums, self.counts, self.bias)
        )
        if self.tasks is not None:
            self.tasks.add(y, t)

    @property
    def means(self) -> Tensor:
        return self.sums / self.counts.clamp(min=1)

    def lift(self, features: Tensor) -> Tensor:
        """The features that the head is linear in."""
        return functional.normalize(features, dim=-1)

    def add(self, lifted: Tensor, y: Tensor) -> None:
        self.sums.index_add_(1, y, lifted.T)
        self.counts += y.bincount(minlength=len(self.counts))

    def solve(self) -> None:
        """Set `weight` (size, C), and `bias` (C,) if there is one, from the sums."""
        raise NotImplementedError

    def forward(self, features: Tensor, t: Tensor) -> Tensor:
        scores = (self.lift(features) @ self.weight + self.bias).masked_fill(self.counts == 0, IMPOSSIBLE / 2)
        if self.tasks is None:
            return scores.movedim(-1, 1)
        labels, _ = self.tasks(t)
        return self.tasks.spread(scores.gather(1, labels.clamp(min=0)), labels)


class ClosedForm(Strategy):
    """`base_stage` says whether the encoder is first trained on the base data. By default a pretrained
    encoder is used as published, and one that starts from word vectors alone is trained."""

    class Settings(Strategy.Settings):
        base_stage: bool | None = None

    settings: Settings
    # Lifted features can be thousands wide, so they are added this many rows at a time.
    CHUNK = 4096

    def make_head(self, size: int, by_task: bool) -> SolvedHead:
        raise NotImplementedError

    def build_model(self, learner: Learner) -> Model:
        model = super().build_model(learner)
        model.head = self.make_head(model.encoder.size, learner.setup.kind == "tasks")
        return model

    def train_base(self, learner: Learner) -> None:
        """Borrow the usual head, so that this is the base stage that the other rows share."""
        model, solved = learner.model, learner.model.head
        model.head = build_head(learner.setup.kind, model.encoder.size).to(learner.device)
        model.grow(learner.train_data, learner.dev_data)
        learner.run_epochs()
        model.head = solved

    def fit(self, learner: Learner) -> None:
        wanted = self.settings.base_stage
        if learner.is_base and (learner.setup.encoder.reads_words if wanted is None else wanted):
            self.train_base(learner)
        learner.model.encoder.requires_grad_(False)
        head, y = learner.model.head, learner.train_data.y
        assert isinstance(head, SolvedHead)
        chunks = learner.features(learner.train_data).split(self.CHUNK), y[y != IGNORE].split(self.CHUNK)
        for features, labels in zip(*chunks, strict=True):
            head.add(head.lift(features), labels)
        head.solve()
