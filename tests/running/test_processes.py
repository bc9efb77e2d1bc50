"""The command line with real workers. Set CLNLU_TEST_KILLS=20 for the long form of the interruption test."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from itertools import cycle, islice

import psutil
import pytest
from cells import CLNLU, TINY, outcome, strategy_file

from clnlu_bench.records.store import RecordFolder

KILLS = int(os.environ.get("CLNLU_TEST_KILLS", "3"))


def command(out, *options, scenario="demo-intents"):
    settings = [f"--set={key}={value}" for key, value in TINY.items()]
    return [
        CLNLU,
        "run",
        "demo",
        f"--scenario={scenario}",
        f"--out={out}",
        "--device=cpu",
        *settings,
        *options,
    ]


def finish(arguments, **options):
    return subprocess.run(arguments, capture_output=True, text=True, timeout=600, **options)


def outcomes(folder):
    return {(record.row, record.seed): outcome(record) for record in RecordFolder(folder).records()}


def test_two_runs_into_one_folder_then_a_third_that_skips_all(tmp_path):
    log = tmp_path / "trained.log"
    body = f"def before_training(self, learner, **_):\n    print('chatter'); open({str(log)!r}, 'a').write('x')"
    arguments = command(tmp_path, f"--strategy={strategy_file(tmp_path, body)}", "--jobs=1", "--keep-model")
    runs = [subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    printed = [each.communicate(timeout=600)[0] for each in runs]
    assert [each.returncode for each in runs] == [0, 0]
    assert log.read_text() == "x" * 6 * 3  # six steps, three seeds, each trained once
    assert "Forgetting" in printed[0] and "chatter" not in printed[0] + printed[1]

    again = finish(arguments)
    assert "0 run, 3 already done" in again.stderr
    assert again.stdout == printed[0] and len(again.stdout.splitlines()) < 12
    assert "Training time" in (tmp_path / "tables.md").read_text()
    assert "3 done, 0 to do" in finish([*arguments, "--dry-run"]).stdout
    rows = json.loads(finish([CLNLU, "results", tmp_path, "--format=json"]).stdout)
    assert {"accuracy", "forgetting", "train_seconds", "model_mb"} <= {row["metric"] for row in rows}

    record = RecordFolder(tmp_path).records()[0]
    script = (
        "import sys, clnlu_bench as c, clnlu_bench.registry\n"
        "scenario = c.registry.scenario('demo-intents')\n"
        "task = scenario.build(scenario.settings()).experiences[4]\n"
        "model = c.load_model(sys.argv[1], strategy=sys.argv[2])\n"
        "print(*model.predict([u.text for u in task.test], task=task.name))"
    )
    loaded = finish([sys.executable, "-c", script, RecordFolder(tmp_path).model_path(record), tmp_path / "mine.py"])
    assert loaded.stdout.split() == [record.labels[label] for (label,) in record.slices[4].predictions], loaded.stderr


def test_a_killed_worker_fails_its_own_cell_and_no_other(tmp_path):
    path = strategy_file(tmp_path, "def fit(self, learner):\n    import os; os.kill(os.getpid(), 9)")
    ran = finish(command(tmp_path, f"--strategy={path}", "--strategy=seq", "--seeds=0", "--jobs=1"))
    assert ran.returncode == 1
    assert "lack of memory" in ran.stderr and "Traceback" not in ran.stderr
    assert [each.row for each in RecordFolder(tmp_path).records()] == ["seq"]
    assert [each.row for each in RecordFolder(tmp_path).failures()] == ["mine"]


def steps_checkpointed(folder):
    return {(path.name, path.stat().st_mtime_ns) for path in folder.glob(".work/*.checkpoint")}


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_interrupted_runs_end_like_an_unbroken_one(tmp_path):
    rng, broken = random.Random(0), tmp_path / "broken"
    seeds = ",".join(map(str, range(KILLS)))
    options = [
        "--strategy=replay",
        "--strategy=mell",
        f"--seeds={seeds}",
        "--jobs=2",
        "--set=train.epochs=15",
    ]
    environment = os.environ | {"CLNLU_CHECKPOINT_SECONDS": "0", "CLNLU_CACHE": str(tmp_path / "cache")}
    for number, sent in enumerate(islice(cycle([signal.SIGKILL, signal.SIGINT, signal.SIGTERM]), KILLS)):
        before = steps_checkpointed(broken)
        run = subprocess.Popen(
            command(broken, *options),
            env=environment,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            # A shell starts background jobs with Ctrl-C ignored, and children would inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        if number % 5 == 4:  # while it starts up
            time.sleep(rng.uniform(1, 6))
        else:
            while run.poll() is None and not steps_checkpointed(broken) - before:
                time.sleep(0.02)
            time.sleep(rng.uniform(0, 0.3))
        workers = psutil.Process(run.pid).children(recursive=True)
        # A terminal sends Ctrl-C to the whole group.
        (os.killpg if sent == signal.SIGINT else os.kill)(run.pid, sent)
        said = run.communicate(timeout=60)[1]  # ends only when every worker has let go of the pipe
        assert run.returncode != 0
        assert sent == signal.SIGKILL or "Traceback" not in said, said
        assert all(each.status() == psutil.STATUS_ZOMBIE for each in psutil.wait_procs(workers, 2)[1])
    assert finish(command(broken, *options), env=environment).returncode == 0
    assert finish(command(tmp_path / "unbroken", *options)).returncode == 0
    assert len(outcomes(broken)) == 2 * KILLS
    assert outcomes(broken) == outcomes(tmp_path / "unbroken")
