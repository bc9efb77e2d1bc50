"""Batches cut straight from tensors."""

import math
from collections.abc import Iterator
from itertools import accumulate, pairwise

import torch
from torch import Tensor

from clnlu_bench.models.examples import Examples
from clnlu_bench.models.tokens import Tokens

# Utterances are sorted by length only within this many batches, so that batches still change every epoch.
SORTING_POOL = 8


class Batches:
    """An epoch: every example once, in shuffled batches of even size, each from a single task."""

    def __init__(self, examples: Examples, size: int, like_lengths: bool) -> None:
        self.examples, self.size, self.like_lengths = examples, size, like_lengths
        self.lengths = examples.x.lengths.cpu()
        tasks, order = examples.t.cpu().sort(stable=True)
        self.tasks = order.split(tasks.unique_consecutive(return_counts=True)[1].tolist())

    def __len__(self) -> int:
        return sum(math.ceil(len(members) / self.size) for members in self.tasks)

    def _cut(self, members: Tensor) -> Iterator[Tensor]:
        batches = members[torch.randperm(len(members))].tensor_split(math.ceil(len(members) / self.size))
        for start in range(0, len(batches), SORTING_POOL):
            pool = batches[start : start + SORTING_POOL]
            if self.like_lengths:
                pooled = torch.cat(pool)
                pool = pooled[self.lengths[pooled].argsort(stable=True)].tensor_split(len(pool))
            yield from pool

    def __iter__(self) -> Iterator[list[Tokens | Tensor]]:
        batches = [batch for members in self.tasks for batch in self._cut(members)]
        order = torch.cat(batches)
        epoch, lengths = self.examples.pick(order), self.lengths[order].tolist()
        rows = [slice(*each) for each in pairwise([0, *accumulate(map(len, batches))])]
        for number in torch.randperm(len(batches)).tolist():
            batch = epoch.cut(rows[number], max(lengths[rows[number]]))
            yield [batch.x, batch.y, batch.t]
