"""Typed settings: the engine's own, and the base class for those of strategies and scenarios."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from clnlu_bench.errors import ClnluError, first_fault, unknown

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SECTIONS = ("train", "encoder", "scenario", "run")


def flatten(values: Mapping[str, Any]) -> dict[str, Any]:
    """Turn TOML's `train.epochs = 3`, which is a nested table, into the key `train.epochs`."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if key in SECTIONS and isinstance(value, Mapping):
            flat |= {f"{key}.{name}": each for name, each in value.items()}
        else:
            flat[key] = value
    return flat


class Settings(BaseModel):
    """Immutable, validated settings that refuse unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @classmethod
    def parse(cls, values: Mapping[str, Any], prefix: str = "") -> Self:
        """Build from a user's values. `prefix` is how the user spells the section, as in `train.`."""
        for key in values:
            if key not in cls.model_fields:
                raise unknown("setting", prefix + key, (prefix + name for name in cls.model_fields))
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise ClnluError(f"Bad setting {first_fault(error, prefix)}.") from error

    def public(self, prefix: str = "") -> dict[str, Any]:
        """The values as a record states them: of a local path, only its last part."""
        values = self.model_dump(mode="json")
        for key, value in self:
            if isinstance(value, Path) or (isinstance(value, str) and Path(value).is_absolute()):
                values[key] = Path(value).name
        return {prefix + key: value for key, value in values.items()}


@dataclass(frozen=True)
class Search:
    """Marks a setting, through `Annotated`, as one that `clnlu tune` varies between two bounds.

    It matters on all problems, or on the `problems` named. A strategy's `Settings.train_search` maps names of
    `train.*` to such marks, and there the bounds may be `relative`: multiples of the board's value.
    """

    low: float
    high: float
    log: bool = False
    problems: tuple[str, ...] = ()
    relative: bool = False


class PredictionOnly:
    """Marks a setting that training ignores. Rows that differ only in such settings train once."""


class TrainSettings(Settings):
    epochs: int = Field(default=10, ge=1)
    patience: int = Field(default=0, ge=0)
    batch_size: int = Field(default=64, ge=1)
    lr: float = Field(default=1e-4, gt=0)
    head_lr: float | None = Field(default=None, gt=0)
    clip: float = Field(default=0, ge=0)
    at_once: bool = False


class EncoderSettings(Settings):
    name: str = DEFAULT_ENCODER
    max_length: int = Field(default=512, ge=4)
    # Hugging Face encoders
    layers: int | None = Field(default=None, ge=1)
    pooling: Literal["mean", "last", "pooler", "decoder"] = "mean"
    suffix: str = ""
    # `attrnn` and `textcnn`
    vectors: str = DEFAULT_ENCODER
    vector_size: int = Field(default=200, ge=2)
    hidden_size: int = Field(default=256, ge=2)
    dropout: float = Field(default=0.5, ge=0, lt=1)

    @property
    def reads_words(self) -> bool:
        return self.name in ("attrnn", "textcnn")


class RunSettings(Settings):
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    decoding: Literal["iob", "greedy"] = "iob"
    score_every: int | None = Field(default=None, ge=1)
    dev_curve: bool = True

    def precision_given(self, has_bfloat16: bool) -> Literal["float32", "bfloat16"]:
        return self.precision if self.precision != "auto" else "bfloat16" if has_bfloat16 else "float32"


_SECTIONS: dict[str, type[Settings]] = {
    "train": TrainSettings,
    "encoder": EncoderSettings,
    "run": RunSettings,
}
ENGINE_KEYS = [f"{section}.{name}" for section, settings in _SECTIONS.items() for name in settings.model_fields]
