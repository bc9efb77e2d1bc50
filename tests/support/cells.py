"""Runs tiny cells inside the test's process, which saves a worker's seconds of imports."""

import sys
import textwrap
from pathlib import Path

from clnlu_bench import ClnluError
from clnlu_bench.records.store import RecordFolder
from clnlu_bench.running import worker
from clnlu_bench.running.board import Board, Row
from clnlu_bench.running.course import Course
from clnlu_bench.running.job import group
from clnlu_bench.running.loading import declare, imported
from clnlu_bench.running.machine import Share
from clnlu_bench.running.plan import Choices, plan

CLNLU = str(Path(sys.executable).with_name("clnlu"))
TINY = {
    "encoder.vectors": "random",
    "encoder.vector_size": 16,
    "encoder.hidden_size": 16,
    "encoder.dropout": 0.1,
    "train.epochs": 2,
    "train.batch_size": 32,
    "train.lr": 0.01,
}


def jobs_for(folder, *strategies, scenario="demo-slots", settings=None, seed=0, **choices):
    """A strategy is a name, a path or a `Row`."""
    rows = {f"row{i}": s if isinstance(s, Row) else Row(strategy=str(s)) for i, s in enumerate(strategies)}
    encoder = "attrnn" if scenario == "demo-slots" else "textcnn"
    values = TINY | {"encoder.name": encoder} | (settings or {})
    board = Board(name="tiny", folder=folder, scenarios=[scenario], seeds=[seed], settings=values, rows=rows)
    cells = plan(board, Choices(**choices))
    return group(list(zip(cells, declare(cells), strict=True)), RecordFolder(folder), Share(1, 1))


def run_jobs(jobs):
    for job in jobs:
        if problem := worker.run_job(job):
            raise ClnluError(problem)
    found = [job.folder.find(cell.id, key) for job in jobs for cell, key in zip(job.cells, job.keys, strict=True)]
    return sorted(found, key=lambda record: record.row)


def records_of(folder, *strategies, **options):
    return run_jobs(jobs_for(folder, *strategies, **options))


def course_of(folder, strategy, **options):
    (job,) = jobs_for(folder, strategy, **options)
    with imported(job.cells[0].strategy) as loaded:
        return Course(job.cells[0], worker.begin(job, loaded, worker.hardware_for(job), shared_stages=False))


def outcome(record):
    """All of a record's results but its times."""
    return record.slices, [step.model_dump(exclude={"train_seconds"}) for step in record.steps]


def strategy_file(folder, body, name="mine", preamble=""):
    """Write a strategy whose class has `body`."""
    path = folder / f"{name}.py"
    head = "import random, time, numpy, torch\nfrom clnlu_bench import Strategy\n"
    body = textwrap.indent(textwrap.dedent(body), "    ")
    path.write_text(f"{head}{preamble}\nclass Mine(Strategy):\n{body}\n")
    return path
