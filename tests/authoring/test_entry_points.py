import os
import subprocess

from cells import CLNLU

from clnlu_bench.records.store import RecordFolder

PACKAGE = {
    "extra-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: extra\nVersion: 1.0\n",
    "extra-1.0.dist-info/entry_points.txt": """
[clnlu_bench.strategies]
idle = extra.learning:Idle
[clnlu_bench.encoders]
bag = extra.learning:Bag
[clnlu_bench.scenarios]
lengths = extra:LENGTHS
""",
    "extra/__init__.py": """
from clnlu_bench import Experience, Scenario, Stream, Utterance
def build(settings):
    data = [[Utterance("a" * size, f"size{size}") for size in sizes] for sizes in ((1, 2), (3, 4))]
    return Stream("tasks", [Experience(f"task{i}", each, each, each) for i, each in enumerate(data)])
LENGTHS = Scenario("lengths", "Counting letters", build)
""",
    "extra/learning.py": '''"""Does nothing new."""
import torch
from clnlu_bench import Encoder, Strategy
class Idle(Strategy): pass
class Bag(Encoder):
    size = 5
    def token_ids(self, texts): return [[len(text)] for text in texts]
    def encode(self, x): return torch.eye(5)[x.ids[:, 0]]
''',
}


def test_an_installed_package_adds_a_strategy_a_scenario_and_an_encoder(tmp_path):
    for name, text in PACKAGE.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    options = {"env": os.environ | {"PYTHONPATH": str(tmp_path)}, "capture_output": True, "text": True}
    listed = subprocess.run([CLNLU, "list"], **options).stdout
    assert "Does nothing new." in listed and "Counting letters" in listed
    choices = ["--scenario=lengths", "--strategy=idle", "--set=encoder.name=bag", "--seeds=0"]
    ran = subprocess.run([CLNLU, "run", "demo", *choices, f"--out={tmp_path / 'run'}"], **options)
    assert ran.returncode == 0, ran.stderr
    assert RecordFolder(tmp_path / "run").records()[0].steps[-1].scores["accuracy"] == 100
