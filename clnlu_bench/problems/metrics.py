"""Every figure that a record or a table holds, each declared once."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from clnlu_bench.problems.tally import Tally, total


@dataclass(frozen=True)
class Metric:
    """A score runs from 0 to 100, and is recorded for each of its `problems`. Other figures have no `compute`.

    `better` is 1 where more is better, -1 where less is, and 0 where no value is the best. With no `digits`, tables
    show three significant ones. `pooling` lets `verify` check earlier steps: over several slices, the score is their
    `mean` by size, or lies `between` theirs.
    """

    name: str
    title: str
    compute: Callable[[Tally], float] | None = None
    problems: tuple[str, ...] = ()
    better: int = 1
    digits: int | None = 2
    pooling: Literal["mean", "between"] | None = None


INTENTS = ("tasks", "classes")
FRAME_ACCURACY = Metric("frame_accuracy", "Frame accuracy", lambda t: total(t.by_utterance).f1, pooling="mean")
# These need only the counts by label.
SCORES = (
    Metric("slot_f1", "Slot F1", lambda t: total(t.slots).f1, ("slots", "frames"), pooling="between"),
    Metric(
        "accuracy", "Accuracy", lambda t: 100 * t.intents.hits / t.intents.gold, (*INTENTS, "frames"), pooling="mean"
    ),
    Metric("macro_f1", "Macro-F1", lambda t: fmean(each.f1 for each in t.by_label.values()), (*INTENTS, "slots")),
)
OVER_STEPS = (
    Metric("average", "Average over steps"),
    Metric("forgetting", "Forgetting", better=-1),
    Metric("bwt", "Backward transfer"),
    Metric("fwt", "Forward transfer"),
    Metric("next_score", "On the next period"),
)
OF_CONFIDENCES = (
    Metric("oos_auroc", "Out-of-scope AUROC"),
    Metric("calibration_error", "Calibration error", better=-1),
)
STEP_COSTS = (
    Metric("train_seconds", "Training (s)", better=-1, digits=None),
    Metric("epochs", "Epochs", better=0, digits=1),
    Metric("parameters", "Parameters", better=0, digits=0),
    Metric("model_mb", "Size (MB)", better=-1, digits=None),
    Metric("stored_examples", "Stored utterances", better=0, digits=0),
)
STREAM_COSTS = (
    Metric("base_seconds", "Base stage (s)", better=0, digits=None),
    Metric("update_seconds", "Updates (s)", better=-1, digits=None),
    Metric("total_seconds", "Total (s)", better=-1, digits=None),
    Metric("update_epochs", "Epochs an update", better=0, digits=1),
    Metric("growth_mb", "MB added an update", better=-1, digits=None),
)
# An added score may not have one of these names.
RESERVED = {each.name for each in (*OVER_STEPS, *OF_CONFIDENCES, *STEP_COSTS)}
