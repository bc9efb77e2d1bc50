"""An installed package adds a metric by one declaration, and a problem by one file and its head."""

import gzip
import json
import os
import subprocess

import pytest
from cells import CLNLU
from seqeval.metrics import recall_score

from clnlu_bench import registry
from clnlu_bench.records.store import slices_path

PACKAGE = {
    "extra-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: extra\nVersion: 1.0\n",
    "extra-1.0.dist-info/entry_points.txt": """
[clnlu_bench.metrics]
recall = extra.metric:RECALL
[clnlu_bench.problems]
both = extra.problem:BOTH
[clnlu_bench.scenarios]
both = extra.scenario:BOTH
""",
    "extra/__init__.py": "",
    "extra/metric.py": """
from clnlu_bench import Metric
RECALL = Metric("recall", "Slot recall", lambda t: 100 * t.overall.hits / t.overall.gold, problems=("slots",))
""",
    "extra/problem.py": """
from clnlu_bench import Metric, Problem
RIGHT = Metric("whole", "Wholly right", lambda t: 100 * sum(each.hits for each in t.by_utterance) / len(t.by_utterance))
BOTH = Problem("both", "intents with their slots", ("intent", "slot"), "extra.head:TwoHeads", (RIGHT,))
""",
    "extra/head.py": """
import torch
from clnlu_bench import Head, LabelHead
class TwoHeads(Head):
    def __init__(self, size):
        super().__init__()
        self.intent, self.slots = LabelHead(size), LabelHead(size)
    def grow(self, y, t):
        self.intent.grow(y, t), self.slots.grow(y, t)
    def forward(self, features, t=None):
        return torch.cat([self.intent(features[:, :1]), self.slots(features[:, 1:])], 2)
""",
    "extra/scenario.py": """
from dataclasses import replace
from clnlu_bench import Scenario, registry
def build(settings):
    slots = registry.scenario("demo-slots").stream({})
    named = lambda e: {split: [replace(u, intent=e.name) for u in data] for split, data in e.splits()}
    return replace(slots, kind="both", experiences=[replace(e, **named(e)) for e in slots.experiences])
BOTH = Scenario("both", "The demo's domains as intents", build)
""",
}


@pytest.fixture
def clnlu(tmp_path):
    for name, text in PACKAGE.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    def command(*words):
        env = os.environ | {"PYTHONPATH": str(tmp_path)}
        done = subprocess.run([CLNLU, *words], env=env, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return command


def test_they_reach_records_verification_and_tables(tmp_path, clnlu):
    rows = ["--strategy=ft", "--strategy=replay", "--set=replay:fraction=0.5"]
    settings = ["--set=encoder.name=attrnn", "--set=train.epochs=6", "--set=train.patience=3"]
    clnlu("run", "demo", "--scenario=both", "--scenario=demo-slots", *rows, *settings, "--seeds=0", "--out=run")
    figures = json.loads(clnlu("results", "run", "--format=json"))
    final = {(each["scenario"], each["strategy"], each["metric"]): each["value"] for each in figures}
    assert final["both", "replay", "whole"] > final["both", "ft", "whole"] + 30
    assert "Records verified: 4" in clnlu("verify", "run")
    assert all(title in clnlu("results", "run") for title in ("Slot recall", "Wholly right"))

    path = next((tmp_path / "run/records/demo/demo-slots/ft").glob("*.json"))
    labels, slices = json.loads(path.read_text())["labels"], json.loads(gzip.decompress(slices_path(path).read_bytes()))
    predicted = [[labels[each] for each in tags] for piece in slices["slices"] for tags in piece["predictions"]]
    gold = [
        list(u.tags) for piece in registry.scenario("demo-slots").stream({}).slices(0, "test") for u in piece.utterances
    ]
    assert final["demo-slots", "ft", "recall"] == pytest.approx(100 * recall_score(gold, predicted))
