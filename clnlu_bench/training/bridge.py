"""Examples as Avalanche data sets and benchmarks, and back."""

from collections.abc import Sequence
from typing import Any

import torch
from avalanche.benchmarks import CLScenario, benchmark_from_datasets, with_task_labels
from avalanche.benchmarks.utils import (
    AvalancheDataset,
    DataAttribute,
    TaskAwareSupervisedClassificationDataset,
)
from avalanche.benchmarks.utils.data_attribute import TaskLabels
from torch import Tensor
from torch.utils.data import Dataset
from torch.utils.data._utils.collate import default_collate_fn_map

from clnlu_bench.models.examples import IGNORE, Examples
from clnlu_bench.models.tokens import Tokens

default_collate_fn_map[Tokens] = lambda items, **_: Tokens.cat(items)


class Pairs(Dataset[tuple[Tokens, Tensor]]):
    def __init__(self, examples: Examples) -> None:
        self.x, self.y = examples.x.to("cpu"), examples.y.cpu()

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, index: int) -> tuple[Tokens, Tensor]:
        return self.x.pick(torch.tensor([index])), self.y[index]


def collate(items: Sequence[Any]) -> list[Any]:
    """Experiences are padded to different widths, and stock plugins mix them in one batch."""
    batch = Examples.cat([Examples(x, torch.as_tensor(y)[None], torch.tensor([t])) for x, y, t in items])
    return [batch.x, batch.y, batch.t]


def to_dataset(examples: Examples) -> AvalancheDataset:
    # Avalanche wants one class for each example: a tagged utterance gets its highest tag.
    targets = examples.y.amax(1) if examples.y.dim() == 2 else examples.y
    return TaskAwareSupervisedClassificationDataset(
        [Pairs(examples)],
        data_attributes=[DataAttribute(targets.tolist(), "targets"), TaskLabels(examples.t.tolist())],
        collate_fn=collate,
    )


def from_dataset(dataset: AvalancheDataset) -> Examples:
    return Examples(*collate([dataset[index] for index in range(len(dataset))]))


def to_benchmark(**streams: Sequence[Examples]) -> CLScenario:
    """A benchmark with the stream `NAME_stream` for each keyword."""
    datasets = {name: [to_dataset(examples) for examples in stream] for name, stream in streams.items()}
    benchmark = with_task_labels(benchmark_from_datasets(**datasets))
    for name, stream in streams.items():
        for experience, examples in zip(benchmark.streams[name], stream, strict=True):
            experience.classes_in_this_experience = examples.y[examples.y != IGNORE].unique().tolist()
    return benchmark
