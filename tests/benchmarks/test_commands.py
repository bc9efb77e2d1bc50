"""Commands as whole processes, and the API, each on a small input and on one ten times larger."""

import subprocess

import pytest
from cells import CLNLU, TINY

import clnlu_bench


def clnlu(*arguments):
    subprocess.run([CLNLU, *map(str, arguments)], check=True, capture_output=True)


@pytest.fixture(scope="module", params=[1, 10], ids=lambda seeds: f"{2 * seeds}-cells")
def finished(request, tmp_path_factory):
    """A finished run's folder, and the command that made it."""
    out = tmp_path_factory.mktemp("run")
    options = ["--scenario=demo-intents", "--strategy=mell", "--strategy=seq", "--keep-model", f"--out={out}"]
    seeds = ",".join(map(str, range(request.param)))
    command = ["run", "demo", *options, f"--seeds={seeds}", *(f"--set={key}={value}" for key, value in TINY.items())]
    clnlu(*command)
    return out, command


@pytest.mark.parametrize("command", ["--help", "list", "cache", "fetch demo"])
def test_instant_commands(benchmark, command):
    benchmark.pedantic(clnlu, command.split(), rounds=3)


@pytest.mark.parametrize("option", [[], ["--dry-run"]], ids=["again", "dry-run"])
def test_a_finished_run(benchmark, finished, option):
    benchmark.pedantic(clnlu, [*finished[1], *option], rounds=3)


@pytest.mark.parametrize("command", ["results", "verify"])
def test_reading_a_run(benchmark, finished, command):
    benchmark.pedantic(clnlu, [command, finished[0]], rounds=3)


@pytest.mark.parametrize("tasks", [100, 1000])
@pytest.mark.parametrize("command", ["describe", "export"])
def test_scenario_commands(benchmark, real_data, tmp_path, command, tasks):
    out = [f"--out={tmp_path / 'export.jsonl'}"] if command == "export" else []
    benchmark.pedantic(clnlu, [command, "euic-1000", f"--set=scenario.tasks={tasks}", *out], rounds=2)


def test_load_model(benchmark, finished):
    path = min(finished[0].rglob("*.safetensors"))
    benchmark.pedantic(clnlu_bench.load_model, [path], rounds=3, warmup_rounds=1)


@pytest.mark.parametrize("count", [1_000, 10_000])
def test_predict(benchmark, finished, count):
    model = clnlu_bench.load_model(min(finished[0].rglob("*.safetensors")))
    texts = [f"please cancel alarm number {number}" for number in range(count)]
    benchmark.pedantic(model.predict, [texts, "task-1"], rounds=2)


def test_new_and_check(benchmark, tmp_path):
    benchmark.pedantic(lambda: clnlu("check", clnlu_bench.new("mine", tmp_path)), rounds=1)
