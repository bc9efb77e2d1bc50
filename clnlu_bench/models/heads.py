"""Output layers that grow with the labels that they have seen. New rows start at zero."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from clnlu_bench.models.decoding import Decoder
from clnlu_bench.models.growing import RowTable, extended
from clnlu_bench.models.numerics import mixed_precision
from clnlu_bench.models.tokens import Tokens, widened

# The logit of a label that cannot be the answer. It is finite so that differences of logits stay numbers.
IMPOSSIBLE = -1e4


class Head(nn.Module):
    """From features (B, d) to logits (B, C), or from (B, L, d) to (B, C, L). It owns their loss and decoding."""

    def grow(self, y: Tensor, t: Tensor) -> None:
        """Make room for a step's labels and tasks."""
        raise NotImplementedError

    def loss(self, logits: Tensor, y: Tensor, reduction: str) -> Tensor:
        return functional.cross_entropy(logits.movedim(1, -1).flatten(0, -2), y.flatten(), reduction=reduction)

    def decode(self, scores: Tensor, x: Tokens, decoder: Decoder) -> Tensor:
        return decoder.best(scores, x)

    def probabilities(self, scores: Tensor) -> Tensor:
        return scores.softmax(1)

    def merged(self, one: Tensor, other: Tensor) -> Tensor:
        """The score of a label that stands for two."""
        return torch.logaddexp(one, other)


class LabelHead(Head):
    """One linear layer over all labels."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(0, size))
        self.bias = nn.Parameter(torch.zeros(0))

    def grow(self, y: Tensor, t: Tensor) -> None:
        added = max(0, int(y.max()) + 1 - len(self.bias))
        self.weight = extended(self.weight, torch.zeros(added, self.weight.shape[1]))
        self.bias = extended(self.bias, torch.zeros(added))

    def forward(self, features: Tensor, t: Tensor | None = None) -> Tensor:
        if features.dim() == 2:
            return functional.linear(features, self.weight, self.bias)
        with mixed_precision(features):
            return functional.linear(features, self.weight, self.bias).float().movedim(-1, 1)


class FrameHead(LabelHead):
    """Two heads in one table: the intents' rows read the whole utterance, and the tags' rows its words."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.is_intent: Tensor = nn.Buffer(torch.zeros(0, dtype=torch.bool))

    def grow(self, y: Tensor, t: Tensor) -> None:
        super().grow(y, t)
        self.is_intent = widened(self.is_intent, len(self.bias)).index_fill(0, y[:, 0], True)

    def forward(self, features: Tensor, t: Tensor | None = None) -> Tensor:
        is_first = torch.arange(features.shape[1], device=features.device) == 0
        return super().forward(features).masked_fill(self.is_intent[:, None] != is_first, IMPOSSIBLE)

    def loss(self, logits: Tensor, y: Tensor, reduction: str) -> Tensor:
        """The intent weighs as much as all the words."""
        return super().loss(logits[..., :1], y[:, :1], reduction) + super().loss(logits[..., 1:], y[:, 1:], reduction)


class TaskLabels(nn.Module):
    """The labels of each task. Every pair of a task and a label gets a row number, in order of arrival."""

    def __init__(self) -> None:
        super().__init__()
        self.labels: Tensor = nn.Buffer(torch.zeros(0, 0, dtype=torch.int32))  # (tasks, most labels), padded with -1
        self.first_rows: Tensor = nn.Buffer(torch.zeros(0, dtype=torch.int32))
        self.impossible: Tensor = nn.Buffer(torch.zeros(0, dtype=torch.int32))  # one for each label seen

    def add(self, y: Tensor, t: Tensor) -> int:
        """Note the tasks that are new, and return the number of rows now in use."""
        rows = int((self.labels >= 0).sum())
        for task in range(len(self.labels), int(t.max()) + 1):
            labels = y[t == task].unique().int()
            width = max(len(labels), self.labels.shape[1])
            self.labels = torch.cat([widened(self.labels, width, -1), widened(labels, width, -1)[None]])
            self.first_rows = torch.cat([self.first_rows, self.first_rows.new_tensor([rows])])
            rows += len(labels)
        self.impossible = self.impossible.new_full((int(self.labels.max()) + 1,), int(IMPOSSIBLE))
        return rows

    def forward(self, t: Tensor) -> tuple[Tensor, Tensor]:
        """The labels (B, K) of each example's task, padded with -1, and their rows (B, K)."""
        labels = self.labels[t].long()
        return labels, self.first_rows[t, None] + (labels >= 0).cumsum(1) - 1

    def spread(self, logits: Tensor, labels: Tensor) -> Tensor:
        """From logits (B, K) for a task's labels to logits (B, C) for all labels."""
        everything = functional.pad(self.impossible, (1, 0)).to(logits).expand(len(logits), -1)
        return everything.scatter(1, labels + 1, logits)[:, 1:]


class TaskHeads(Head):
    """A linear layer for each task. All are rows of one table, so a step costs the same at any task count."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.tasks = TaskLabels()
        self.table = RowTable(0, size + 1)

    def grow(self, y: Tensor, t: Tensor) -> None:
        added = self.tasks.add(y, t) - len(self.table.weight)
        self.table.weight = extended(self.table.weight, torch.zeros(added, self.table.embedding_dim))

    def forward(self, features: Tensor, t: Tensor) -> Tensor:
        # Finding the distinct tasks spares a CPU work, but would make a GPU wait.
        tasks, member = t.unique(return_inverse=True) if t.is_cpu else (t, torch.arange(len(t), device=t.device))
        labels, rows = self.tasks(tasks)
        layers = self.table(rows)
        every_task = torch.einsum("bd,tkd->btk", features, layers[..., :-1]) + layers[..., -1]
        own = every_task.take_along_dim(member[:, None, None], 1).squeeze(1)
        return self.tasks.spread(own, labels[member])
