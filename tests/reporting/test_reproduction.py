import pytest
from fake_records import GPU, fake_row, fake_stream, saved, searched

from clnlu_bench import report
from clnlu_bench.boards.search import BoardSearch
from clnlu_bench.reporting.grouping import comparisons
from clnlu_bench.reporting.reproduction import reproductions

ATIS = {"board": "atis", "scenario": "atis", "stream": fake_stream(experiences=5)}
RIVALS = [r for row in ("ft", "ft-lr", "ft-cp") for r in fake_row(row, skill=0.7, growth=4, seconds=50, **ATIS)]


@pytest.fixture
def board(tmp_path):
    """The folder of a board whose rows have all had their search."""
    for row in ("ft", "ft-lr", "ft-cp", "joint", "t-progmodel", "c-progmodel"):
        searched(tmp_path / "atis", row)
    return tmp_path / "atis"


def tables_of(records, board=None):
    found = reproductions(comparisons(records), {"atis": BoardSearch.beside(board)} if board else {})
    return {table.name: [[cell.text for cell in row] for row in table.rows] for each in found for table in each.tables}


def verdicts_of(records, board):
    return {row[0]: row[1:] for row in tables_of(RIVALS + records, board)["progmodel-claims"]}


def test_claims_hold_fail_or_stay_open(board):
    ours = fake_row("t-progmodel", skill=0.3, growth=1, epochs=2, **ATIS) + fake_row("c-progmodel", skill=1, **ATIS)
    verdicts = verdicts_of(ours, board)
    assert verdicts["t-ProgModel beats fine-tuning"][0] == "does not hold"
    assert verdicts["c-ProgModel beats fine-tuning"][0] == "holds"
    assert verdicts["ProgModel grows more slowly than FT-Cp"][:6] == [
        "holds",
        "MB added an update",
        "1.00",
        "ft-cp",
        "4.00",
        "-3.00",
    ]
    untested = ["not tested", "Epochs an update", "–", "joint", "–", "–", "0", "not run"]
    assert verdicts["ProgModel converges in fewer epochs"] == untested
    level = verdicts_of(fake_row("c-progmodel", skill=0.7, **ATIS), board)
    assert level["c-ProgModel beats fine-tuning"][0] == "undecided"


@pytest.mark.parametrize("skill", [0.1, 1])
@pytest.mark.parametrize(
    ("seeds", "trials", "plan", "reason"),
    [
        ((1, 2, 3), [({}, 90)], "", "too few seeds"),
        ((0, 1, 2), [({"train.lr": 0.001}, 80), ({"train.lr": 0.002}, 90)], "", "not tuned"),
        ((0, 1, 2), [({}, 90)], "from_protocol = 99", "not tuned"),
    ],
)
def test_a_verdict_needs_three_shared_seeds_of_tuned_rows(board, skill, seeds, trials, plan, reason):
    (board / "search.toml").write_text(plan)
    searched(board, "c-progmodel", trials)
    verdict = verdicts_of(fake_row("c-progmodel", seeds, skill=skill, **ATIS), board)["c-ProgModel beats fine-tuning"]
    assert (verdict[0], verdict[-1]) == ("not tested", reason)


def test_the_page_reads_the_trials_beside_the_board_and_needs_the_rivals_too(board, tmp_path):
    (board / "board.toml").write_text('scenarios = ["atis"]\nrows.ft = {}')
    finals = RIVALS + fake_row("c-progmodel", skill=1, **ATIS)
    saved(board, [record.model_copy(update={"steps": record.steps[-1:]}) for record in finals])
    claims = tmp_path / "out/reproduction/tables/progmodel-claims.csv"
    report(board, tmp_path / "out")
    assert "c-ProgModel beats fine-tuning,holds" in claims.read_text()
    (board / "trials/ft-lr.json").unlink()
    report(board, tmp_path / "out")
    assert "c-ProgModel beats fine-tuning,not tested" in claims.read_text()


@pytest.mark.parametrize(("options", "verdict"), [({}, "holds"), ({"hardware": GPU}, "not tested")])
def test_times_on_different_hardware_decide_nothing(board, options, verdict):
    records = fake_row("joint", seconds=50, **ATIS) + fake_row("t-progmodel", **ATIS, **options)
    assert verdicts_of(records, board)["ProgModel trains in less time"][0] == verdict


def test_the_papers_ft_cp_stands_beside_the_best_of_our_fine_tuned_rows():
    skills = {"ft": 0.6, "ft-lr": 1, "ft-cp": 0.5}
    records = [record for row, skill in skills.items() for record in fake_row(row, skill=skill, **ATIS)]
    rows = tables_of(records)["atis-slot_f1"]
    assert [row[-1] for row in rows if row[0] == "ft-cp"] == ["89.67", "100.00"]
    assert "ours, best of ft, ft-lr, ft-cp" in [row[1] for row in rows]


def test_a_difference_is_that_of_the_figures_shown_on_the_shared_seeds(board):
    ours = fake_row("c-progmodel", (1, 2), skill=0.8, **ATIS) + fake_row("c-progmodel", [7], skill=0, **ATIS)
    _, _, own, _, rival, difference, seeds, _ = verdicts_of(ours, board)["c-ProgModel beats fine-tuning"]
    assert (own, seeds) == (f"{sum(each.steps[-1].scores['slot_f1'] for each in ours[:2]) / 2:.2f}", "2")
    assert float(difference) == pytest.approx(float(own) - float(rival))


def test_a_stand_in_keeps_its_own_name():
    rows = tables_of(fake_row("mell", kind="tasks", board="massive-zh", scenario="massive-zh"))["massive-zh-scores"]
    paper, ours = (row for row in rows if row[0] == "mell")
    assert (paper[1:3], ours[1]) == (["paper, Hotline-EUIC", "96.73"], "ours")


@pytest.mark.parametrize("change", [{"split": "dev"}, {"overrides": {"train.epochs": 1}}])
def test_only_the_boards_own_set_up_is_held_against_a_paper(change):
    assert not tables_of(fake_row("ft", **ATIS, **change))
