"""The record of a cell: a summary in plain JSON, and its slices compressed. It holds no utterance and no local path."""

import gzip
import io
import zlib
from collections.abc import Sequence
from functools import cached_property
from hashlib import sha256
from itertools import chain, pairwise
from statistics import fmean
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from clnlu_bench.errors import ClnluError, first_fault
from clnlu_bench.problems import matrix
from clnlu_bench.problems.frame import NO_ANSWER
from clnlu_bench.problems.metrics import STEP_COSTS
from clnlu_bench.problems.problem import Problem, metrics, problem_named
from clnlu_bench.problems.tally import Counts
from clnlu_bench.streams.stream import Split

FORMAT_VERSION = 2
# Raised whenever a change to the harness moves scores.
PROTOCOL_VERSION = 2
# Ends the revision of an encoder whose weights were rounded to half precision.
HALVED = "-float16"
MOST_SLICE_BYTES = 500_000_000

Category = Literal["rehearsal-free", "rehearsal", "bound"]

# Bounded, so that no sum or square of a stranger's numbers overflows.
LARGEST = 10**15
Count = Annotated[int, Field(ge=0, le=LARGEST)]
Amount = Annotated[float, Field(ge=0, le=LARGEST)]
Score = Annotated[float, Field(ge=0, le=100)]
Confidence = Annotated[float, Field(ge=0, le=1)]
NamedProblem = Annotated[
    Problem, PlainValidator(lambda name: problem_named(str(name)), str), PlainSerializer(lambda each: each.name, str)
]


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Hardware(Part):
    """`device` is `cpu` or the GPU's name, and `jobs` the number of cells that could run at once."""

    device: str
    processor: str
    threads: Count
    precision: Literal["float32", "bfloat16"]
    jobs: Count
    # Whether cuDNN's LSTMs could round float32 to TF32.
    tf32: bool = False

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


class Code(Part):
    """Digests of the source that made a record. Empty where it is not known."""

    engine: str = ""
    strategy: str = ""


class Step(Part):
    """`scores` is the headline, empty where only the new slice was scored."""

    step: Count
    train_seconds: Amount
    epochs: Amount
    parameters: Count
    model_mb: Amount
    stored_examples: Count
    scores: dict[str, Score]
    retention: dict[Literal["forgetting", "bwt", "fwt", "next_score"], Annotated[float, Field(ge=-100, le=100)]] = {}
    confidence: dict[Literal["oos_auroc", "calibration_error"], Score] = {}
    extras: dict[str, Annotated[float, Field(ge=-LARGEST, le=LARGEST)]] = {}

    @property
    def figures(self) -> dict[str, float]:
        costs = {each.name: getattr(self, each.name) for each in STEP_COSTS}
        return dict(
            chain(*(each.items() for each in (self.scores, self.retention, self.confidence, costs, self.extras)))
        )

    @model_validator(mode="after")
    def _keeps_metrics_apart(self) -> Self:
        """All figures end up in one table, where one must not be able to pose as another."""
        declared = {name: bool(metrics()[name].compute) for name in metrics().keys() & {*self.scores, *self.extras}}
        odd = {name for name in self.scores if not declared.get(name, True)}
        _require(not odd, f"{sorted(odd)} are no scores")
        reserved = {*self.scores, *(each.name for each in STEP_COSTS), "forgetting", "bwt"}
        taken = {name for name in self.extras if name in reserved or declared.get(name)}
        _require(not taken, f"extras may not be named {sorted(taken)}")
        return self


class SliceResult(Part):
    """A slice's `scores` by step, its counts by label when it was learned and at the end, and its final predictions.

    For each utterance, `predictions` has indices into the record's `labels` and `utterances` has their counts.
    """

    name: str
    learned_at: Count | None
    scores: dict[Count, dict[str, Score]]
    labels_when_learned: dict[str, Counts]
    labels_at_end: dict[str, Counts]
    predictions: list[list[Annotated[int, Field(ge=NO_ANSWER, le=LARGEST)]]]
    utterances: list[Counts]
    confidences: list[Confidence] = []

    @model_validator(mode="after")
    def _has_possible_counts(self) -> Self:
        _require(len(self.predictions) == len(self.utterances), "each utterance needs predictions and counts")
        _require(len(self.confidences) in (0, len(self.predictions)), "each utterance needs a confidence")
        counts = {*self.utterances, *self.labels_when_learned.values(), *self.labels_at_end.values()}
        possible = (0 <= hits <= min(rest) <= max(rest) <= LARGEST for hits, *rest in counts)
        _require(all(possible), "hits must lie between 0 and both the predicted and the gold count")
        return self


class Details(Part):
    """The file beside a summary. `out_of_scope` has the final confidences in requests that no step taught."""

    slices: list[SliceResult]
    out_of_scope: list[Confidence] = []


def retention(
    problem: Problem, slices: Sequence[SliceResult], steps: Sequence[Step], in_time: bool
) -> list[dict[str, float]]:
    """For each of the steps. Only one that has a headline has scored all the earlier slices."""
    main = problem.main.name
    columns = [(p.learned_at, {at: each[main] for at, each in p.scores.items() if main in each}) for p in slices]
    ahead = {
        start - 1: {"next_score": each[start - 1]} for start, each in columns if in_time and start and start - 1 in each
    }
    return [(matrix.retention(columns, step.step) if step.scores else {}) | ahead.get(step.step, {}) for step in steps]


class CellId(Part):
    format_version: Literal[2] = 2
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
    """`key` covers data, settings and code. `order` names the experiences as this seed met them,
    which `in_time` is the same for every seed.

    `settings` has every setting under the key that `--set` takes, with `train.*` as the row used them;
    `base_settings` has the `train.*` of the base stage. `overrides` is what `--set` changed for this row.
    `packed` is the file of slices beside the summary, and is unpacked only when `slices` are asked for.
    """

    protocol: Count
    key: str
    strategy: str
    category: Category
    citation: str
    problem: NamedProblem
    fingerprint: str
    order: list[str]
    base: int
    in_time: bool = False
    settings: dict[str, JsonValue]
    base_settings: dict[str, JsonValue]
    overrides: dict[str, JsonValue]
    encoder: EncoderInfo
    hardware: Hardware
    versions: dict[str, str]
    code: Code
    labels: list[str]
    steps: list[Step]
    slices_sha256: str
    packed: SkipJsonSchema[bytes] = Field(b"", exclude=True, repr=False)

    @classmethod
    def of(
        cls,
        *,
        problem: str,
        steps: Sequence[Step],
        slices: Sequence[SliceResult],
        out_of_scope: Sequence[float] = (),
        **summary: Any,
    ) -> Self:
        """Pack the slices, and work out each step's retention from them."""
        packed = gzip.compress(
            Details(slices=[*slices], out_of_scope=[*out_of_scope]).model_dump_json().encode(), mtime=0
        )
        kept = retention(problem_named(problem), slices, steps, summary.get("in_time", False))
        steps = [step.model_copy(update={"retention": each}) for step, each in zip(steps, kept, strict=True)]
        made = {"problem": problem, "steps": steps, "slices_sha256": sha256(packed).hexdigest(), "packed": packed}
        return cls.model_validate(summary | made)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        last, steps = len(self.order) - 1, [step.step for step in self.steps]
        _require(1 <= self.base <= len(self.order), "base must count some of the experiences in order")
        _require(steps and steps[-1] == last, "steps must end with the last experience")
        _require(steps[0] >= self.base - 1, "steps must not start before the base is learned")
        _require(all(a < b for a, b in pairwise(steps)), "steps must rise")
        _require(all(self.labels) or not self.problem.per_word, "a tag is empty")
        is_own = sha256(self.packed).hexdigest() == self.slices_sha256
        _require(is_own, "the file of slices beside it is missing, damaged or another record's")
        return self

    @cached_property
    def figures(self) -> dict[int, dict[str, float]]:
        """Each step's, by metric. A row that learns all at once has no `average`."""
        found, mains = {step.step: step.figures for step in self.steps}, []
        for step in self.steps if self.steps[0].step < self.base else ():
            if (main := step.scores.get(self.problem.main.name)) is not None:
                mains.append(main)
                found[step.step] = {"average": fmean(mains)} | found[step.step]
        return found

    @property
    def slices(self) -> list[SliceResult]:
        return self.details.slices

    @property
    def has_confidences(self) -> bool:
        """Those of 0.1.0 have none."""
        return any(each.confidences for each in self.slices)

    @cached_property
    def details(self) -> Details:
        try:
            details = Details.model_validate_json(gzip.GzipFile(fileobj=io.BytesIO(self.packed)).read(MOST_SLICE_BYTES))
            slices = details.slices
            _require(0 < len({piece.name for piece in slices}) == len(slices), "slices need different names")
            _require(all((p.learned_at or 0) < len(self.order) for p in slices), "a slice is learned after the end")
            predictions = [ids for p in slices for ids in p.predictions]
            _require(
                max(chain.from_iterable(predictions), default=-1) < len(self.labels), "a prediction names no label"
            )
            _require(self.problem.per_word or {*map(len, predictions)} <= {1}, "an utterance needs exactly one intent")
        except (ValueError, OSError, EOFError, zlib.error) as error:
            cause = first_fault(error) if isinstance(error, ValidationError) else error
            cell = f"{self.board} / {self.scenario} / {self.row} / seed {self.seed}"
            raise ClnluError(f"The slices of the record {cell} are damaged ({cause}).") from error
        return details
