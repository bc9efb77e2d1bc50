"""A whole scenario as an Avalanche benchmark, for use with Avalanche alone."""

from collections.abc import Mapping
from typing import Any

from avalanche.benchmarks import CLScenario

from clnlu_bench import registry
from clnlu_bench.models.encoder import Encoder
from clnlu_bench.training.bridge import to_benchmark
from clnlu_bench.training.labels import Labels


def avalanche_benchmark(
    scenario: str, encoder: Encoder, *, seed: int = 0, settings: Mapping[str, Any] | None = None
) -> CLScenario:
    """With `train_stream`, `dev_stream` and `test_stream`, tokenized for `encoder`, and the `labels` by id."""
    stream = registry.scenario(scenario).stream(settings or {})
    labels, experiences = Labels(stream.kind), stream.ordered(seed)
    streams = {
        split: [labels.encode(encoder, getattr(each, split), task) for task, each in enumerate(experiences)]
        for split in ("train", "dev", "test")
    }
    benchmark = to_benchmark(**streams)
    benchmark.labels = labels.names
    return benchmark
