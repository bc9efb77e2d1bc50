"""What a model file says of itself. Reading that needs no torch."""

import json
from pathlib import Path
from typing import Any, Literal, Self

import safetensors
from pydantic import BaseModel, ValidationError

from clnlu_bench.boards.setup import Setup
from clnlu_bench.data.relabelling import Relabelling
from clnlu_bench.errors import ClnluError, first_fault

METADATA_KEY = "clnlu-bench"
FORMAT_VERSION = 2
# Starts the name of an output whose label was merged or retired.
FORMER = "(former label"
# The share of known requests that the threshold rejects, and how many confidences it takes to set it.
LOST_SHARE, FEWEST_CONFIDENCES = 0.05, 20


class Manifest(BaseModel):
    """`strategy` is None for a stock plugin. `left_out` names what the file could not hold.

    `split_on_spaces` says that the training data's words were split so, and not by `tokenize`. Without
    `encoder_checked`, the model was trained on its checkpoint and tokenizer as they came, and needs them so.
    `dev_confidences` are those of the latest dev data, just after it was learned.
    """

    format_version: Literal[1, 2] = 2
    strategy: str | None
    strategy_settings: dict[str, Any]
    setup: Setup
    precision: str
    steps: int = 0
    labels: list[str] = []
    tasks: list[str] = []
    frozen: list[str] = []
    left_out: list[str] = []
    split_on_spaces: bool = False
    encoder_checked: bool = True
    checksum: str = ""
    encoder_revision: str = ""
    holds_utterances: bool = False
    dev_confidences: list[float] = []
    relabelling: Relabelling = Relabelling()

    @property
    def label_names(self) -> list[str]:
        """Its intents and slot types."""
        names = {self.setup.problem.label_parts(label)[1] for label in self.labels}
        return sorted(name for name in names if name and not name.startswith(FORMER))

    @property
    def threshold(self) -> float:
        """A request of a lower confidence is taken to be out of scope."""
        rising = sorted(self.dev_confidences)
        return rising[round(LOST_SHARE * (len(rising) + 1)) - 1] if len(rising) >= FEWEST_CONFIDENCES else 0

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with safetensors.safe_open(path, "np") as file:
                fields = json.loads((file.metadata() or {}).get(METADATA_KEY, "{}"))
            if (version := fields.get("format_version", 0)) > FORMAT_VERSION:
                raise ClnluError(f"{path} has model format {version}, from a newer release. Upgrade clnlu-bench.")
            if version == 1:
                lacking = ["the strategy's state, which format 1 did not keep"]
                fields = {"steps": fields.get("lessons"), "encoder_checked": False, "left_out": lacking} | fields
            return cls.model_validate(fields)
        except ValidationError as error:
            raise ClnluError(f"{path} is not a model of clnlu-bench ({first_fault(error)}).") from error
        except (OSError, ValueError, TypeError, AttributeError, safetensors.SafetensorError) as error:
            raise ClnluError(f"Cannot read the model {path}: {error}") from error


def model_path(path: str | Path) -> Path:
    """A model's file, or that in a folder which holds just one."""
    paths = sorted(Path(path).rglob("*.safetensors")) if Path(path).is_dir() else [Path(path)]
    if len(paths) != 1:
        raise ClnluError(f"{path} holds {len(paths)} kept models: name the file of one.")
    return paths[0]
