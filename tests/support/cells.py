"""Runs tiny cells inside the test's process, which saves a worker's seconds of imports."""

import sys
import textwrap
from pathlib import Path

import numpy as np

from clnlu_bench import ClnluError, Tokens
from clnlu_bench.boards.board import Board, Row
from clnlu_bench.boards.cells import Choices, plan
from clnlu_bench.records.store import RecordFolder
from clnlu_bench.running import worker
from clnlu_bench.running.declaring import declare
from clnlu_bench.running.experiment import Experiment
from clnlu_bench.running.job import group
from clnlu_bench.running.machine import Share
from clnlu_bench.training.labelling import labelled
from clnlu_bench.training.loading import imported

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


def experiment_of(folder, strategy, **options):
    (job,) = jobs_for(folder, strategy, **options)
    with imported(job.cells[0].strategy) as loaded:
        return Experiment(job.cells, loaded, worker.hardware_for(job.cells[0], job.share), shares_stages=False)


def examples_of(model, utterances):
    labels = {name: number for number, name in enumerate(model.labels)}
    return labelled(model.problem, utterances, model.tokenize(utterances), labels, 0)


def tokens(ids):
    """From ids (B, L) in which 0 is padding."""
    return Tokens(ids, ids != 0, ids != 0, np.full(len(ids), "", object))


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
