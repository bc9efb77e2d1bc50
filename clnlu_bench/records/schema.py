"""The record of a cell. It is plain JSON, and holds no utterance and no local path."""

from itertools import chain, pairwise
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from clnlu_bench.scoring.tally import Counts
from clnlu_bench.streams.stream import Kind, Split

FORMAT_VERSION = 1
# Raised whenever a change to the harness moves scores.
PROTOCOL_VERSION = 2
# Ends the revision of an encoder whose weights were rounded to half precision.
HALVED = "-float16"
STRATEGY_CODE = "strategy code"

Category = Literal["rehearsal-free", "rehearsal", "bound"]
SCORES = ("slot_f1", "accuracy", "macro_f1", "accuracy_new", "macro_f1_new")
COSTS = ("train_seconds", "epochs", "parameters", "model_mb", "stored_examples")

# Bounded, so that no sum or square of a stranger's numbers overflows.
LARGEST = 10**15
Count = Annotated[int, Field(ge=0, le=LARGEST)]
Amount = Annotated[float, Field(ge=0, le=LARGEST)]
Score = Annotated[float, Field(ge=0, le=100)]


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Hardware(Part):
    """`device` is `cpu` or the GPU's name, and `jobs` the number of cells that could run at once."""

    device: str
    processor: str
    threads: Count
    precision: Literal["float32", "bfloat16"]
    jobs: Count

    @property
    def kind(self) -> str:
        """As `--device` names it."""
        return "cpu" if self.device == "cpu" else "cuda"


class EncoderInfo(Part):
    """`revision` identifies the pretrained weights or vectors. `fixed_mb` is kept apart from `model_mb`."""

    name: str
    revision: str
    fixed_mb: Amount = 0

    @property
    def is_halved(self) -> bool:
        return self.revision.endswith(HALVED)


class Step(Part):
    """One step. `scores` is the headline, empty where only the new slice was scored."""

    step: Count
    train_seconds: Amount
    epochs: Amount
    parameters: Count
    model_mb: Amount
    stored_examples: Count
    scores: dict[str, Score]
    slices: dict[str, dict[str, Score]]
    extras: dict[str, Annotated[float, Field(ge=-LARGEST, le=LARGEST)]] = {}

    @model_validator(mode="after")
    def _keeps_metrics_apart(self) -> Self:
        """All figures end up in one table, where one must not be able to pose as another."""
        odd = {*self.scores, *chain.from_iterable(self.slices.values())} - {*SCORES}
        _require(not odd, f"unknown scores {sorted(odd)}")
        taken = self.extras.keys() & {*SCORES, *COSTS, "forgetting", "bwt"}
        _require(not taken, f"extras may not be named {sorted(taken)}")
        return self


class SliceResult(Part):
    """A slice's counts by label, just after it was learned and at the end, and its final predictions.

    For each utterance, `predictions` has indices into the record's `labels` (one for each word, or one
    intent) and `utterances` has the counts that they gave.
    """

    name: str
    learned_at: Count | None
    labels_when_learned: dict[str, Counts]
    labels_at_end: dict[str, Counts]
    predictions: list[list[Count]]
    utterances: list[Counts]

    @model_validator(mode="after")
    def _has_possible_counts(self) -> Self:
        _require(len(self.predictions) == len(self.utterances), "each utterance needs predictions and counts")
        counts = {*self.utterances, *self.labels_when_learned.values(), *self.labels_at_end.values()}
        possible = (0 <= hits <= min(rest) <= max(rest) <= LARGEST for hits, *rest in counts)
        _require(all(possible), "hits must lie between 0 and both the predicted and the gold count")
        return self


class CellId(Part):
    format_version: Literal[1] = 1
    board: str
    scenario: str
    row: str
    seed: Annotated[int, Field(ge=0, lt=2**64)]
    split: Split


class Failure(CellId):
    """What a cell leaves instead of a record when it fails."""

    device: str
    error: str


class Record(CellId):
    """`key` covers data, settings and code. `order` names the experiences as this seed met them.

    `settings` has every setting under the key that `--set` takes, with `train.*` as the row used them;
    `base_settings` has the `train.*` of the base stage. `overrides` is what `--set` changed for this row.
    """

    protocol: Count
    key: str
    strategy: str
    category: Category
    citation: str
    kind: Kind
    fingerprint: str
    order: list[str]
    base: int
    settings: dict[str, JsonValue]
    base_settings: dict[str, JsonValue]
    overrides: dict[str, JsonValue]
    encoder: EncoderInfo
    hardware: Hardware
    versions: dict[str, str]
    labels: list[str]
    steps: list[Step]
    slices: list[SliceResult]

    @property
    def strategy_code(self) -> str:
        """A digest of the strategy's source, or nothing if the record does not state one."""
        return self.versions.get(STRATEGY_CODE, "")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        last, steps = len(self.order) - 1, [step.step for step in self.steps]
        _require(1 <= self.base <= len(self.order), "base must count some of the experiences in order")
        _require(steps and steps[-1] == last, "steps must end with the last experience")
        _require(steps[0] >= self.base - 1, "steps must not start before the base is learned")
        _require(all(a < b for a, b in pairwise(steps)), "steps must rise")
        names = {piece.name for piece in self.slices}
        _require(0 < len(names) == len(self.slices), "slices must be there, and have different names")
        _require(all(step.slices.keys() <= names for step in self.steps), "a step scores an unknown slice")
        _require(all((p.learned_at or 0) <= last for p in self.slices), "a slice is learned after the end")
        predictions = [ids for piece in self.slices for ids in piece.predictions]
        highest = max(chain.from_iterable(predictions), default=-1)
        _require(highest < len(self.labels), "a prediction names no label")
        if self.kind == "slots":
            _require(all(self.labels), "a tag is empty")
        else:
            _require({*map(len, predictions)} <= {1}, "an utterance needs exactly one predicted intent")
        return self
