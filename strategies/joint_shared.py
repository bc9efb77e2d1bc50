"""The upper bound for rows that pool a label's data: `joint` with one classifier for all tasks."""

from torch import Tensor

from clnlu_bench import LabelHead, Learner, Model, TaskLabels

from .joint import Joint


class SharedHead(LabelHead):
    """One row for a label, whichever tasks have it. The task only narrows the choice."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.tasks = TaskLabels()

    def grow(self, y: Tensor, t: Tensor) -> None:
        super().grow(y, t)
        self.tasks.add(y, t)

    def forward(self, features: Tensor, t: Tensor | None = None) -> Tensor:
        labels, _ = self.tasks(t)
        return self.tasks.spread(super().forward(features).gather(1, labels.clamp(min=0)), labels)


class JointShared(Joint):
    works_with = ("tasks",)

    def build_model(self, learner: Learner) -> Model:
        model = super().build_model(learner)
        model.head = SharedHead(model.encoder.size)
        return model
