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
from torch.utils.data import TensorDataset

from clnlu_bench.models.examples import IGNORE, Examples


def collate(items: Sequence[Any]) -> list[Tensor]:
    """Experiences are padded to different widths, and stock plugins mix them in one batch."""
    batch = Examples.cat([Examples(x[None], torch.as_tensor(y)[None], torch.tensor([t])) for x, y, t in items])
    return [batch.x, batch.y, batch.t]


def to_dataset(examples: Examples) -> AvalancheDataset:
    x, y = examples.x.cpu(), examples.y.cpu()
    # Avalanche wants one class for each example: a tagged utterance gets its highest tag.
    targets = y.amax(1) if y.dim() == 2 else y
    return TaskAwareSupervisedClassificationDataset(
        [TensorDataset(x, y)],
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
