"""The utterances that a rehearsal strategy keeps."""

from dataclasses import dataclass

import torch
from torch import Tensor

from clnlu_bench.models.examples import Examples


@dataclass
class Buffer:
    examples: Examples | None = None
    offered: int = 0

    def __len__(self) -> int:
        return len(self.examples or ())

    def keep(self, new: Examples) -> Examples:
        """Add them all, and return all that is held."""
        self.examples, self.offered = Examples.cat([self.examples, new]), self.offered + len(new)
        return self.examples

    def offer(self, new: Examples, capacity: int) -> Tensor:
        """Reservoir sampling, a whole experience at a time: all that were ever offered are equally likely to stay.

        Returns where those that stay stood, among the held examples followed by the new ones.
        """
        # What is held is a uniform sample of the earlier examples, so it can stand in for those drawn.
        drawn = torch.randperm(self.offered + len(new))[:capacity]
        arrivals = drawn[drawn >= self.offered] - self.offered + len(self)
        staying = torch.cat([torch.randperm(len(self))[: len(drawn) - len(arrivals)], arrivals])
        self.examples = self.keep(new)[staying]
        return staying

    def draw(self, count: int) -> Tensor:
        """At most `count` random rows, none twice."""
        return torch.randperm(len(self))[:count]

    def __getitem__(self, rows: Tensor) -> Examples:
        """On a GPU the padding stays, since measuring it means waiting."""
        assert self.examples is not None
        return self.examples[rows] if self.examples.y.is_cpu else self.examples.pick(rows)
