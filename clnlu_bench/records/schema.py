"""The record of a cell. It is plain JSON, and holds no utterance and no local path."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, JsonValue, NonNegativeFloat, NonNegativeInt

from clnlu_bench.scoring.tally import Counts
from clnlu_bench.streams.stream import Kind, Split

FORMAT_VERSION = 1
# Raised whenever a change to the harness moves scores.
PROTOCOL_VERSION = 1

Category = Literal["rehearsal-free", "rehearsal", "bound"]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Hardware(Part):
    """`device` is `cpu` or the GPU's name, and `jobs` the number of cells that could run at once."""

    device: str
    processor: str
    threads: int
    precision: Literal["float32", "bfloat16"]
    jobs: int


class EncoderInfo(Part):
    """`revision` identifies the pretrained weights or vectors. `fixed_mb` is kept apart from `model_mb`."""

    name: str
    revision: str
    fixed_mb: NonNegativeFloat = 0


class Step(Part):
    """One step. `scores` is the headline, empty where only the new slice was scored."""

    step: NonNegativeInt
    train_seconds: NonNegativeFloat
    epochs: NonNegativeFloat
    parameters: NonNegativeInt
    model_mb: NonNegativeFloat
    stored_examples: NonNegativeInt
    scores: dict[str, float]
    slices: dict[str, dict[str, float]]
    extras: dict[str, float] = {}


class SliceResult(Part):
    """A slice's counts by label, just after it was learned and at the end, and its final predictions.

    For each utterance, `predictions` has indices into the record's `labels` (one for each word, or one
    intent) and `utterances` has the counts that they gave.
    """

    name: str
    learned_at: NonNegativeInt | None
    labels_when_learned: dict[str, Counts]
    labels_at_end: dict[str, Counts]
    predictions: list[list[NonNegativeInt]]
    utterances: list[Counts]


class CellId(Part):
    format_version: Literal[1] = 1
    board: str
    scenario: str
    row: str
    seed: NonNegativeInt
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

    protocol: int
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
