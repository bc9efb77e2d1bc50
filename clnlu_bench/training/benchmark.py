"""A whole scenario as an Avalanche benchmark, for use with Avalanche alone."""

from collections.abc import Mapping
from typing import Any

from avalanche.benchmarks import CLScenario

from clnlu_bench.data.words import tokenize
from clnlu_bench.models.encoder import Encoder
from clnlu_bench.models.examples import Examples
from clnlu_bench.streams.scenario import find_scenario
from clnlu_bench.training.bridge import to_benchmark
from clnlu_bench.training.labelling import labelled


def avalanche_benchmark(
    scenario: str, encoder: Encoder, *, seed: int = 0, settings: Mapping[str, Any] | None = None
) -> CLScenario:
    """With `train_stream`, `dev_stream` and `test_stream`, tokenized for `encoder`, and the `labels` by id."""
    stream = find_scenario(scenario).stream(settings or {})
    labels: dict[str, int] = {}
    streams: dict[str, list[Examples]] = {"train": [], "dev": [], "test": []}
    for split, examples in streams.items():
        for task, part in enumerate(getattr(each, split) for each in stream.ordered(seed)):
            x = encoder.tokenize(
                [(each.tokens or tokenize(each.text)) if encoder.per_word else each.text for each in part]
            )
            examples.append(labelled(stream.problem, part, x, labels, task))
    benchmark = to_benchmark(**streams)
    benchmark.labels = list(labels)
    return benchmark
