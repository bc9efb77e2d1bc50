import pytest
from fake_records import fake_board, fake_failure, fake_record, fake_row, saved

from clnlu_bench import report

HOSTILE = [
    "<script>alert(1)</script>",
    "=1+1",
    "a|b",
    "50%_x",
    "../x",
    "[a](http://b) *c* `d` _e_",
    r"$\input{f}$ & #g ~^",
    "天气\x1b[2J\n&lt;",
]


@pytest.fixture(scope="session")
def hostile_names():
    return HOSTILE


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory):
    """An ordinary board with a sweep, and one where every name is hostile."""
    records = fake_board(board="atis", scenario="atis")
    for gamma in (0.1, 0.5):
        records += fake_row(f"mell[gamma={gamma}]", [0], skill=0.1 + gamma, board="atis", scenario="atis")
    for name in HOSTILE:
        texts = {"board": "../<b>", "scenario": "=|%", "citation": name, "overrides": {name: name}}
        records.append(fake_record(name, kind="tasks", decay=0.1, **texts))
    failure = fake_failure("<i>", board="../<b>", scenario="=|%", error="<script>@x")
    return saved(tmp_path_factory.mktemp("run"), records, [failure])


@pytest.fixture(scope="session")
def site(run_folder, tmp_path_factory):
    return report(run_folder, tmp_path_factory.mktemp("outer") / "site").parent
