"""Turns labelled utterances into examples."""

from collections.abc import Sequence

import torch

from clnlu_bench.data.utterance import Utterance
from clnlu_bench.errors import ClnluError
from clnlu_bench.models.examples import IGNORE, Examples, label_places
from clnlu_bench.models.tokens import Tokens
from clnlu_bench.problems.problem import Problem


def labelled(
    problem: Problem, utterances: Sequence[Utterance], x: Tokens, labels: dict[str, int], task: int
) -> Examples:
    """`x` are the utterances' tokens. A label that is new to `labels` gets the next number there."""
    places, named = label_places(problem, x), [problem.labels(each) for each in utterances]
    for utterance, names, count in zip(utterances, named, places[..., None].flatten(1).sum(1).tolist(), strict=True):
        if len(names) != count or not all(name and isinstance(name, str) for name in names):
            raise ClnluError(
                f"For {problem.title}, the utterance {utterance.text[:60]!r} needs {count} labels that are text, "
                f"and has {list(names)}."
            )
    numbers = torch.tensor([labels.setdefault(name, len(labels)) for names in named for name in names]).long()
    y = torch.full(places.shape, IGNORE).masked_scatter_(places, numbers)
    return Examples(x, y, torch.full((len(x),), task * problem.task_known))
