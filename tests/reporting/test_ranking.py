import re
from pathlib import Path

from fake_records import fake_row

from clnlu_bench import EncoderSettings, registry
from clnlu_bench.boards.board import Board
from clnlu_bench.records.store import RecordFolder
from clnlu_bench.reporting.grouping import comparisons
from clnlu_bench.reporting.ranking import ranking
from clnlu_bench.reporting.rows import described


def on(board, row, skill, **options):
    return fake_row(row, board=board, scenario=board, skill=skill, **options)


BOUNDS = [r for board in ("atis", "snips-domains") for r in on(board, "joint", 1, category="bound", seconds=10)]


def lines(records):
    table = ranking(comparisons(records))
    return {row[0].text: dict(zip(table.columns, (cell.text for cell in row), strict=True)) for row in table.rows}


def test_rows_rank_by_their_mean_gap_and_none_gains_by_lacking_a_board():
    rows = [
        *on("atis", "half", 1),
        *on("atis", "ft", 0, strategy="finetune"),
        *on("snips-domains", "seq", 1, strategy="finetune"),
        *on("snips", "outside", 1),
    ]
    found = lines([*BOUNDS, *rows, *on("atis", "top", 1), *on("snips-domains", "top", 1)])
    assert [(name, each["Rank"], each["Mean gap"]) for name, each in found.items()] == [
        ("top", "1", "0.00"),
        ("seq", "2", "50.00"),
        ("half", "incomplete", "–"),
    ]
    assert (found["half"]["snips-domains"], found["top"]["Time"], found["top"]["Size"]) == ("–", "0.1×", "1×")


def test_a_strangers_row_of_the_same_name_completes_no_other():
    found = lines([*BOUNDS, *on("atis", "mell", 1, strategy="mell.py"), *on("snips-domains", "mell", 1)])
    assert {name: each["Rank"] for name, each in found.items()} == {
        "mell (mell.py)": "incomplete",
        "mell": "incomplete",
    }


def test_a_record_with_todays_settings_is_ranked_among_the_published_ones():
    published = [each for each in RecordFolder.of("atis").records() if each.row == "ft" and each.seed == 0]
    settings = EncoderSettings().public("encoder.") | published[0].settings
    [found] = comparisons([published[0].model_copy(update={"row": "mine", "settings": settings})], published=published)
    assert [len(league) for league in found.leagues.values()] == [2]


def test_a_board_without_a_bound_and_an_earlier_protocol_count_in_no_mean():
    found = lines([*BOUNDS[:3], *on("atis", "a", 0), *on("euic-hard", "a", 1), *on("slot-types", "a", 1, protocol=1)])
    assert (found["a"]["Mean gap"], found["a"]["euic-hard"]) == ("100.00", "scores 100.0")
    assert "slot-types" not in found["a"]


def test_every_built_in_strategy_and_every_row_of_the_core_boards_is_described():
    assert {each.code.replace("_", "-") for each in described()} == registry.strategies().keys()
    names = {name for each in described() for name in (each.name, *each.also)}
    assert {row for board in registry.suites()["core"] for row in Board.load(board).rows} <= names


def test_the_readmes_table_is_the_top_of_the_published_ranking():
    def rows(path):
        text = (Path(__file__).parents[2] / path).read_text(encoding="utf-8")
        return [
            line.replace(" ", "") for line in re.search(r"\| Strategy +\| Rank.*?\n\n", text, re.DOTALL)[0].split("\n")
        ]

    shown = rows("README.md")[:-2]
    assert len(shown) > 5 and shown == rows("reports/README.md")[: len(shown)]
