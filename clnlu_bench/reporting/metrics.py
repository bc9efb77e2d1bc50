"""How each metric is named, rounded and judged."""

from typing import NamedTuple

from clnlu_bench.streams.stream import Kind


class Metric(NamedTuple):
    """`better` is 1 where more is better, -1 where less is, and 0 where no value is the best."""

    title: str
    better: int
    digits: int | None = 2


METRICS = {
    "slot_f1": Metric("Slot F1", 1),
    "accuracy": Metric("Accuracy", 1),
    "macro_f1": Metric("Macro-F1", 1),
    "accuracy_new": Metric("Accuracy, new tasks", 1),
    "macro_f1_new": Metric("Macro-F1, new tasks", 1),
    "forgetting": Metric("Forgetting", -1),
    "bwt": Metric("Backward transfer", 1),
    "base_seconds": Metric("Base stage (s)", 0, None),
    "update_seconds": Metric("Updates (s)", -1, None),
    "total_seconds": Metric("Total (s)", -1, None),
    "update_epochs": Metric("Epochs an update", 0, 1),
    "model_mb": Metric("Size (MB)", -1, None),
    "growth_mb": Metric("MB added an update", -1, None),
    "parameters": Metric("Parameters", 0, 0),
    "stored_examples": Metric("Stored utterances", 0, 0),
    "evictions": Metric("Evictions", 0, 0),
}

HEADLINES: dict[Kind, list[str]] = {
    "slots": ["slot_f1"],
    "tasks": ["accuracy", "macro_f1", "accuracy_new", "macro_f1_new"],
    "classes": ["accuracy", "macro_f1"],
}
