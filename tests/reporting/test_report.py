import csv
import html
import io
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from fake_records import GPU, clnlu, fake_board, fake_failure, fake_record, fake_row, fake_stream, saved
from markdown_it import MarkdownIt

from clnlu_bench import ClnluError, report, results
from clnlu_bench.cli.options import parse_assignments
from clnlu_bench.files import file_name
from clnlu_bench.reporting.escaping import printable
from clnlu_bench.reporting.pages import board_page

PUBLISHED = Path(__file__).parents[2] / "reports"
HOSTILE_BOARD = f"boards/{file_name('../<b>')}"


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def only_final(record):
    """As a row that learns everything at once leaves it."""
    return record.model_copy(update={"steps": record.steps[-1:]})


def test_results_come_as_tables_json_or_csv(run_folder):
    assert json.loads(clnlu("results", run_folder, "--format", "json")) == results(run_folder)
    rows = list(csv.DictReader(io.StringIO(clnlu("results", run_folder, "--slices"))))
    assert len(rows) == len(results(run_folder, slices=True))
    assert "'=1+1" in {row["strategy"] for row in rows}
    shown = clnlu("results", run_folder)
    assert all(f"### {t}" in shown for t in ("Slot F1 by step", "Forgetting", "Training time", "Model size", "Failed"))
    assert "mell[gamma=0.1]" in shown and "\x1b" not in shown


@pytest.mark.parametrize(
    ("call", "unwanted"),
    [
        ("app(['results', sys.argv[1]], standalone_mode=False)", "pandas matplotlib scipy.stats"),
        ("import clnlu_bench.reporting.report", ""),
    ],
)
def test_reading_records_stays_light(run_folder, call, unwanted):
    heavy = {"torch", "avalanche", "sklearn", *unwanted.split()}
    program = f"import sys; from clnlu_bench.cli.main import app; {call}; assert not {heavy} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", program, run_folder], check=True, capture_output=True)


def test_every_figure_is_drawn_and_a_row_keeps_its_colour(site):
    figures = {path.stem: path.read_text() for path in (site / "boards/atis/figures").glob("*.svg")}
    coloured = ["gap", "curves", "parameters", "score-against-size", "score-against-time"]
    assert figures.keys() == {*coloured, "forgetting-matrix", "sweep-mell-gamma"}
    assert all("#d55e00" in figures[name] for name in coloured)
    assert not any("<image" in each for each in figures.values())


def test_all_links_lead_somewhere_and_only_those_to_papers_leave_the_site(site):
    for page in site.rglob("*.html"):
        for address in re.findall(r'(?:href|src|data)="([^"]*)"', page.read_text()):
            if address.startswith("https://") and page.parent.name in ("strategies", "reproduction"):
                continue
            path, _, anchor = address.partition("#")
            target = page.parent / (path or page.name)
            assert address == "data:," or (target.is_file() and (not anchor or f'id="{anchor}"' in target.read_text()))


def test_csv_holds_the_mean_the_interval_and_the_seeds(site, run_folder):
    with (site / "boards/atis/tables/leaderboard.csv").open() as file:
        [row] = (row for row in csv.DictReader(file) if row["Strategy"] == "ft")
    wanted = [
        r["value"] for r in results(run_folder) if (r["strategy"], r["step"], r["metric"]) == ("ft", 3, "slot_f1")
    ]
    assert float(row["Slot F1"]) == pytest.approx(sum(wanted) / 3, abs=1e-4)
    assert float(row["Slot F1 ±95%"]) > 0 and row["Slot F1 seeds"] == "3"
    assert 0 < float(row["p vs best"]) < 0.01 and row["p vs best seeds"] == "3"


def test_hostile_names_stay_plain_text(site, hostile_names):
    board, names = site / HOSTILE_BOARD, [printable(name) for name in hostile_names]
    assert [path.name for path in site.parent.iterdir()] == ["site"]
    assert all(re.fullmatch(r"[\w.-]+", path.name, re.ASCII) for path in site.rglob("*"))
    markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    for page in [(board / "index.html").read_text(), markdown.render((board / "README.md").read_text())]:
        assert "<script>" not in page and "<i>" not in page and 'href="http' not in page
        assert {*names} <= {html.unescape(text) for text in re.findall(r">([^<]+)<", page)}
    assert "<b>" not in markdown.render((site / "README.md").read_text()) + (site / "index.html").read_text()
    assert {*names} <= {*ElementTree.parse(board / "figures/curves.svg").getroot().itertext()}
    for path in site.rglob("*.csv"):
        fields = [field for line in csv.reader(io.StringIO(path.read_text())) for field in line]
        assert not [field for field in fields if re.match(r"[=+@]|-[^\d]", field)]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, with booktabs, on PATH")
def test_every_latex_table_compiles_and_fits_its_page(site, tmp_path):
    body = "\\clearpage\n".join(path.read_text() for each in (site, PUBLISHED) for path in each.rglob("*.tex"))
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "all.tex").write_text(preamble + body + r"\end{document}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0 and not re.search("Overfull|too large", done.stdout), done.stdout[-2000:]


def test_rendering_repeats_exactly_and_check_notices_a_change(tmp_path):
    run, out = saved(tmp_path / "run", [only_final(fake_record())]), tmp_path / "out"
    arguments = ["report", run, "--out", out, "--figure-format", "pdf", "--figure-format", "png"]
    clnlu(*arguments)
    before = contents(out)
    assert {".pdf", ".png", ".svg"} <= {path.suffix for path in before}
    clnlu(*arguments)
    assert contents(out) == before and "matches" in clnlu(*arguments, "--check")
    saved(run, [only_final(fake_record(skill=0.5))])
    with pytest.raises(ClnluError, match="does not match"):
        clnlu(*arguments, "--check")
    assert contents(out) == before


def test_a_report_replaces_only_its_own_files(site, tmp_path):
    out, run = shutil.copytree(site, tmp_path / "out"), saved(tmp_path / "run", [], [fake_failure()])
    for path in (out / "notes.txt", tmp_path / "README.md"):
        path.write_text("mine")
    with (out / "files.txt").open("a") as manifest:
        manifest.write("../README.md\n")
    report(run, out)
    assert (out / "notes.txt").exists() and not (out / "boards/atis/index.html").exists()
    with pytest.raises(ClnluError, match="no part of an earlier report"):
        report(run, tmp_path)
    assert (tmp_path / "README.md").read_text() == "mine"


def test_a_users_row_is_ranked_among_the_published_ones(tmp_path):
    board = saved(tmp_path / "leaderboards/fake", map(only_final, fake_board()))
    (board / "board.toml").write_text('scenarios = ["fake-slots"]\nrows = { ft = {}, later = {} }')
    run = saved(tmp_path / "run", map(only_final, fake_row("mine", skill=1, strategy="mine.py", hardware=GPU)))
    page = report([run, board.parent], tmp_path / "out").parent / "boards/fake"
    assert (page / "tables/leaderboard.csv").read_text().splitlines()[1].startswith("Rehearsal-free,mine,1,100")
    assert "missing: 0, 1, 2" in (page / "README.md").read_text()
    assert "mine.py --seeds 0,1,2 --set run.precision=bfloat16 --device cuda" in (page / "index.html").read_text()
    assert "| mine (yours)" in (page / "README.md").read_text()
    assert "Your rows\n\n- mine on fake" in (tmp_path / "out/README.md").read_text()


def test_the_command_that_repeats_a_row_survives_the_shell():
    overrides = {"scenario.size": 30, "train.lr": 0.001, "train.epochs": 2, "lru": False, "mode": "a b;c"}
    page = board_page("fake", fake_row("mell[gamma=0.1]", (1, 4), overrides=overrides), [], None, whole=False)
    words = shlex.split(page.command(page.sections[0].comparison.entries[0]))
    assert " ".join(words[:9]) == "clnlu run fake --scenario fake-slots --strategy mell[gamma=0.1] --seeds 1,4"
    assert parse_assignments([words[at + 1] for at, word in enumerate(words) if word == "--set"]) == {
        key if key in ("scenario.size", "train.lr") else f"mell[gamma=0.1]:{key}": value
        for key, value in overrides.items()
    } | {"run.precision": "float32"}


def test_scenarios_of_different_lengths_show_their_steps_apart():
    records = [fake_record(stream=fake_stream("classes", count), scenario=f"s{count}") for count in (3, 5)]
    whole, *parts = board_page("fake", records, [], None, whole=False).all_sections
    assert "steps" not in {table.name for table in whole.tables}
    assert [len(part.tables[1].columns) - 1 for part in parts] == [3, 5]


def test_no_records_is_a_clear_error(tmp_path):
    with pytest.raises(ClnluError, match="no records"):
        report(tmp_path, tmp_path / "out")


@pytest.mark.parametrize("seed", [0, 5])
@pytest.mark.parametrize("order", [1, -1])
def test_a_published_row_never_moves(tmp_path, seed, order):
    published = fake_row("ft", skill=1)
    board = saved(tmp_path / "leaderboards/fake", published)
    mine = saved(tmp_path / "mine", [fake_record("ft", seed, skill=0, key=published[0].key)])
    copied = saved(tmp_path / "submitted", published[1:])
    page = report([mine, copied, board][::order], tmp_path / "out").parent / "boards/fake/README.md"
    rows = [line.split("|") for line in page.read_text().replace("*", "").splitlines() if line.startswith("| ft")]
    assert {row[1].strip(): row[3].strip() for row in rows[:2]} == {
        "ft": "100.00 ± 0.00 (3)",
        "ft (own run)": "0.00 (1)",
    }
