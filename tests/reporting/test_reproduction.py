import pytest
from fake_records import GPU, fake_row, fake_stream

from clnlu_bench.reporting.comparison import comparisons
from clnlu_bench.reporting.reproduction import reproductions

ATIS = {"board": "atis", "scenario": "atis", "stream": fake_stream(experiences=5)}


def tables_of(records):
    found = reproductions(comparisons(records))
    return {table.name: [[cell.text for cell in row] for row in table.rows] for each in found for table in each.tables}


def test_claims_hold_fail_or_stay_undecided():
    rivals = [r for row in ("ft", "ft-lr", "ft-cp") for r in fake_row(row, skill=0.7, growth=4, **ATIS)]
    ours = fake_row("t-progmodel", skill=0.3, growth=1, epochs=2, **ATIS) + fake_row("c-progmodel", skill=1, **ATIS)
    verdicts = {row[0]: row[1:] for row in tables_of(rivals + ours)["progmodel-claims"]}
    assert verdicts["t-ProgModel beats fine-tuning"][0] == "does not hold"
    assert verdicts["c-ProgModel beats fine-tuning"][0] == "holds"
    assert verdicts["ProgModel grows more slowly than FT-Cp"][:2] == ["holds", "+3.00"]
    assert verdicts["ProgModel converges in fewer epochs"] == [
        "undecided",
        "–",
        "Epochs an update",
        "joint",
        "not run",
    ]


def test_times_on_different_hardware_decide_nothing():
    rivals = [r for row in ("ft", "ft-lr", "ft-cp", "joint") for r in fake_row(row, seconds=50, **ATIS)]
    for options, verdict in (({}, "holds"), ({"hardware": GPU}, "undecided")):
        claims = tables_of(rivals + fake_row("t-progmodel", **ATIS, **options))["progmodel-claims"]
        assert claims[3][:2] == ["ProgModel trains in less time", verdict]


def test_the_papers_ft_cp_stands_beside_the_best_of_our_fine_tuned_rows():
    skills = {"ft": 0.6, "ft-lr": 1, "ft-cp": 0.5}
    records = [record for row, skill in skills.items() for record in fake_row(row, skill=skill, **ATIS)]
    rows = tables_of(records)["atis-slot_f1"]
    assert [row[-1] for row in rows if row[0] == "ft-cp"] == ["89.67", "100.00"]


def test_a_stand_in_keeps_its_own_name():
    rows = tables_of(fake_row("mell", kind="tasks", board="massive-zh", scenario="massive-zh"))["massive-zh-scores"]
    paper, ours = (row for row in rows if row[0] == "mell")
    assert (paper[1:3], ours[1]) == (["paper, Hotline-EUIC", "96.73"], "ours")


@pytest.mark.parametrize("change", [{"split": "dev"}, {"overrides": {"train.epochs": 1}}])
def test_only_the_boards_own_set_up_is_held_against_a_paper(change):
    assert not tables_of(fake_row("ft", **ATIS, **change))
