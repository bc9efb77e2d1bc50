"""What a learner is told, from settings as users write them."""

from collections.abc import Mapping
from typing import Any, Literal

from clnlu_bench.errors import unknown
from clnlu_bench.problems.problem import Problem, problem_named
from clnlu_bench.settings import ENGINE_KEYS, SECTIONS, EncoderSettings, RunSettings, Settings, TrainSettings

WORD_ENCODER_LR = 2e-3


class Setup(Settings):
    """`kind` names its problem, and `strategy_code` is a digest of the strategy's source."""

    kind: str
    seed: int
    encoder: EncoderSettings
    base_train: TrainSettings
    train: TrainSettings
    decoding: Literal["iob", "greedy"] = "greedy"
    strategy_code: str = ""
    keep_model: bool = False

    @property
    def problem(self) -> Problem:
        return problem_named(self.kind)


def section(values: Mapping[str, Any], name: str) -> dict[str, Any]:
    """The values under `name.`, or for an empty name the strategy's own, which have no prefix."""
    split = ((key.rpartition("."), value) for key, value in values.items())
    return {key: value for (prefix, _, key), value in split if prefix == name}


def setup_of(problem: str, seed: int, board: Mapping[str, Any], row: Mapping[str, Any]) -> tuple[Setup, RunSettings]:
    """From the settings of a board, which the base stage takes, and all those of one of its rows."""
    for key in row:
        if key.rpartition(".")[0] not in ("", *SECTIONS):
            raise unknown("setting", key, ENGINE_KEYS)
    encoder = EncoderSettings.parse(section(row, "encoder"), "encoder.")
    default_lr = {"lr": WORD_ENCODER_LR} if encoder.reads_words else {}
    base_train, train = (TrainSettings.parse(default_lr | section(each, "train"), "train.") for each in (board, row))
    run = RunSettings.parse(section(row, "run"), "run.")
    decoding = run.decoding if problem_named(problem).per_word else "greedy"
    return Setup(kind=problem, seed=seed, encoder=encoder, base_train=base_train, train=train, decoding=decoding), run
