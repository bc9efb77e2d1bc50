"""The code on the page that teaches how to add a strategy."""

import os
import re
import subprocess
import tomllib
from pathlib import Path

import pytest
from cells import CLNLU

from clnlu_bench.authoring.examination import examine
from clnlu_bench.boards.source_code import StrategySource
from clnlu_bench.records.store import RecordFolder

PAGE = (Path(__file__).parents[2] / "docs" / "strategies.md").read_text(encoding="utf-8")


def block(language):
    return re.search(f"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def test_the_commands_lead_from_nothing_to_a_compared_result(tmp_path):
    environment = os.environ | {"PATH": f"{Path(CLNLU).parent}{os.pathsep}{os.environ['PATH']}"}
    ran = subprocess.run(["bash", "-ec", block("sh")], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert {record.row for record in RecordFolder(tmp_path / "runs/mine").records()} == {"ft", "pullback"}
    assert any("pullback" in page.read_text(encoding="utf-8") for page in (tmp_path / "report").rglob("*.html"))

    trials = RecordFolder(tmp_path / "runs/tune/demo").records()
    assert {(each.seed, each.split) for each in trials} == {(1000, "dev")}
    assert len({each.settings["pull"] for each in trials}) == 2
    best = max(trials, key=lambda each: each.steps[-1].scores["slot_f1"])
    row = tomllib.loads((tmp_path / "runs/tune/demo/pullback.toml").read_text())["rows"]["pullback"]
    assert row == {"strategy": "pullback.py", "settings": {"pull": best.settings["pull"]}}


@pytest.mark.parametrize("name", ["QuietLogits", "PromptTuning", "Answering"])
def test_an_example_passes_the_check(tmp_path, name):
    [code] = (each for each in re.findall("```python\n(.*?)```", PAGE, re.DOTALL) if f"class {name}" in each)
    (tmp_path / "example.py").write_text(code)
    assert {finding.problem for finding in examine(StrategySource.find("example.py", tmp_path))} == {None}
