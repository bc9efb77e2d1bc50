import pytest
from cells import jobs_for, strategy_file

from clnlu_bench import ClnluError
from clnlu_bench.authoring.search_space import search_spaces
from clnlu_bench.boards.board import Row

IMPORTS = "from typing import Annotated, ClassVar\nfrom pydantic import Field\nfrom clnlu_bench import Search"


def ranges_of(folder, strategy, scenario="demo-slots"):
    (job,) = jobs_for(folder, strategy, scenario=scenario)
    return search_spaces(job.cells)[0].ranges


def declaring(folder, line):
    return strategy_file(folder, f"class Settings(Strategy.Settings):\n    {line}", preamble=IMPORTS)


@pytest.mark.parametrize(
    ("strategy", "scenario", "keys"),
    [
        ("accrue", "demo-slots", {"lr_scale", "hold", "train.epochs"}),
        ("accrue", "demo-intents", {"base_weight", "gamma", "ridge"}),
        ("mell", "demo-intents", {"gamma", "slow_lr", "fast_lr", "train.epochs"}),
        (Row(strategy="mell", settings={"slow_lr": 0}), "demo-intents", {"gamma", "fast_lr", "train.epochs"}),
    ],
)
def test_only_what_matters_for_the_stream_and_is_switched_on_is_searched(tmp_path, strategy, scenario, keys):
    assert ranges_of(tmp_path, strategy, scenario).keys() == keys


def test_a_relative_range_is_around_the_boards_value_and_any_range_holds_the_rows(tmp_path):
    ranges = ranges_of(tmp_path, Row(strategy="joint", settings={"train.lr": 0.02, "train.epochs": 70}))
    assert (ranges["train.lr"].low, ranges["train.lr"].high) == (0.002, 0.05)  # the board has 0.01
    assert (ranges["train.epochs"].low, ranges["train.epochs"].high) == (5, 70)


@pytest.mark.parametrize(
    ("line", "widest"),
    [
        ("x: Annotated[float, Search(0.01, 1, log=True)] = Field(0.1, gt=0)", (0.001, 10)),
        ("x: Annotated[float, Search(0.2, 0.8)] = Field(0.5, gt=0, lt=1)", (0.1, 0.9)),
        ("x: Annotated[float, Search(0, 1)] = 0.5", (0, 1.5)),
        ("x: Annotated[int, Search(2, 10)] = Field(4, ge=1, le=12)", (1, 12)),
    ],
)
def test_widening_keeps_to_values_that_the_setting_allows(tmp_path, line, widest):
    assert ranges_of(tmp_path, declaring(tmp_path, line))["x"].widest == widest


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x: Annotated[float, Search(0, 1, log=True)] = 0.5", "Cannot search x"),
        ("x: Annotated[float, Search(2, 1)] = 1.5", "Cannot search x"),
        ("train_search: ClassVar = {'epoch': Search(1, 9)}", "epochs"),
    ],
)
def test_a_bad_declaration_is_named(tmp_path, line, message):
    with pytest.raises(ClnluError, match=message):
        ranges_of(tmp_path, declaring(tmp_path, line))
