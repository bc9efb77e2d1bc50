"""MeLL: a slowly updated encoder, a global memory of class centroids, and a frozen local memory for each task."""

from typing import Annotated, ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from clnlu_bench import (
    IMPOSSIBLE,
    ClnluError,
    Groups,
    Learner,
    Model,
    Search,
    Strategy,
    TaskHeads,
    extended,
)


class GlobalMemory(nn.Module):
    """G: a vector for each label that it holds, with the task that last used it."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.vectors = nn.Parameter(torch.zeros(0, size))
        self.labels: Tensor = nn.Buffer(torch.zeros(0, dtype=torch.int32))
        self.last_used: Tensor = nn.Buffer(torch.zeros(0, dtype=torch.int32))

    def slots(self, labels: Tensor) -> Tensor:
        return (labels[..., None] == self.labels).byte().argmax(-1)

    def initialise(self, by_task: dict[int, dict[int, Tensor]]) -> None:
        """Each base label starts as the mean of its centroids in the tasks that have it."""
        for label in sorted({label for centroids in by_task.values() for label in centroids}):
            users = [task for task, centroids in by_task.items() if label in centroids]
            mean = torch.stack([by_task[task][label] for task in users]).mean(0)
            self.write({label: mean}, max(users), gamma=1, capacity=torch.inf)

    @torch.no_grad()
    def write(self, centroids: dict[int, Tensor], task: int, gamma: float, capacity: float) -> int:
        """Blend in one task's centroids. Returns how many least recently used labels had to make room."""
        if len(centroids) > capacity:
            raise ClnluError(
                f"Task {task} has {len(centroids)} labels, more than the K = {capacity} of MeLL's global memory. "
                "Raise its `capacity`."
            )
        # Marking the task's own labels first keeps them from being evicted for it.
        self.last_used[torch.isin(self.labels, self.labels.new_tensor(list(centroids)))] = task
        evictions = 0
        for label, centroid in centroids.items():
            if label in self.labels:
                self.vectors[self.labels == label] = self.vectors[self.labels == label].lerp(centroid, gamma)
            elif len(self.labels) < capacity:
                self.vectors = extended(self.vectors, centroid[None])
                self.labels = torch.cat([self.labels, self.labels.new_tensor([label])])
                self.last_used = torch.cat([self.last_used, self.last_used.new_tensor([task])])
            else:
                slot = self.last_used.argmin()
                self.vectors[slot], self.labels[slot], self.last_used[slot] = centroid, label, task
                evictions += 1
        return evictions


def fuse(query: Tensor, memory: Tensor, present: Tensor) -> Tensor:
    """Att(x) = Q(x) + Σ α G, from queries (B, d) and the vectors (B, K, d) of the labels that are `present`."""
    attention = (memory @ query[..., None])[..., 0].masked_fill(~present, IMPOSSIBLE).softmax(-1)
    return query + (attention[:, None] @ memory)[:, 0]


class MemoryHeads(TaskHeads):
    """Task heads that read the global memory while a task is learned, and its local memory ever after."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.global_memory = GlobalMemory(size)
        self.local_memory: Tensor = nn.Buffer(torch.zeros(0, size))  # a row beside each row of the heads

    def forward(self, features: Tensor, t: Tensor) -> Tensor:
        labels, rows = self.tasks(t)
        if len(self.local_memory) < len(self.table.weight):
            memory = nn.functional.embedding(self.global_memory.slots(labels), self.global_memory.vectors)
        else:
            memory = self.local_memory[rows]
        return super().forward(fuse(features, memory, labels >= 0), t)

    def freeze_local_memories(self, tasks: Tensor) -> None:
        labels = self.tasks.labels[tasks]
        vectors = self.global_memory.vectors.detach()[self.global_memory.slots(labels[labels >= 0])]
        self.local_memory = torch.cat([self.local_memory, vectors])


class MeLL(Strategy):
    """`capacity` is K, by default the number of base labels or, once a task has more, that task's. The ablations
    are `memory = false`, `slow_lr = 0` and `lru = false`."""

    class Settings(Strategy.Settings):
        gamma: Annotated[float, Search(0, 1)] = Field(0.1, ge=0, le=1)
        slow_lr: Annotated[float, Search(1e-7, 1e-4, log=True)] = Field(1e-6, ge=0)
        fast_lr: Annotated[float, Search(1e-3, 1e-1, log=True)] = Field(1e-3, gt=0)
        capacity: int | None = Field(None, ge=1)
        lru: bool = True
        memory: bool = True
        # Where a task is one batch, the epochs are all the updates that its head gets.
        train_search: ClassVar[dict[str, Search]] = {"epochs": Search(5, 100, log=True)}

    settings: Settings
    works_with = ("tasks",)
    citation = "Wang et al. 2021, MeLL: Large-scale Extensible User Intent Classification for Dialogue Systems"
    evictions = 0

    def build_model(self, learner: Learner) -> Model:
        model = super().build_model(learner)
        if self.settings.memory:
            model.head = MemoryHeads(model.encoder.size)
        return model

    def expand(self, learner: Learner) -> None:
        learner.model.encoder.requires_grad_(self.settings.slow_lr > 0)

    def parameter_groups(self, learner: Learner) -> Groups:
        return learner.groups(self.settings.slow_lr, self.settings.fast_lr)

    def fit(self, learner: Learner) -> None:
        head = learner.model.head
        if not isinstance(head, MemoryHeads):
            return learner.run_epochs()
        self._write_centroids(learner, head)
        learner.run_epochs()
        return head.freeze_local_memories(learner.train_data.t.unique())

    def _write_centroids(self, learner: Learner, head: MemoryHeads) -> None:
        data, memory = learner.train_data, head.global_memory
        features = learner.features(data)
        by_task = {}
        for task in data.t.unique().tolist():
            labels = head.tasks.labels[task]
            members = {label: (data.t == task) & (data.y == label) for label in labels[labels >= 0].tolist()}
            # A label that only the dev data has starts at zero.
            by_task[task] = {label: features[rows].mean(0).nan_to_num() for label, rows in members.items()}
        if learner.is_base:
            memory.initialise(by_task)
        capacity = (
            (self.settings.capacity or max(len(memory.labels), *map(len, by_task.values())))
            if self.settings.lru
            else torch.inf
        )
        if len(memory.labels) > capacity:
            raise ClnluError(
                f"The base tasks have {len(memory.labels)} labels, more than the K = {capacity} of MeLL's "
                "global memory. Raise its `capacity`."
            )
        for task in () if learner.is_base else by_task:
            self.evictions += memory.write(by_task[task], task, self.settings.gamma, capacity)

    def extras(self, learner: Learner) -> dict[str, float]:
        return {"evictions": self.evictions} if self.settings.memory else {}
