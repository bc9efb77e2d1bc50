"""Runs a job to its records, with checkpoints on the way."""

import gc
import logging
import math
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import accumulate

import torch
from filelock import FileLock

from clnlu_bench import cache
from clnlu_bench.boards.cells import Cell
from clnlu_bench.boards.source_code import engine_code
from clnlu_bench.errors import ClnluError
from clnlu_bench.files import remove_abandoned, write_text
from clnlu_bench.models.numerics import has_bfloat16, processor
from clnlu_bench.records.schema import Hardware
from clnlu_bench.running import checkpoint
from clnlu_bench.running.experiment import Experiment
from clnlu_bench.running.job import Job, finished
from clnlu_bench.running.loggers import logging_to
from clnlu_bench.running.machine import Share
from clnlu_bench.running.recording import make_record
from clnlu_bench.training.loading import Imported, explain, imported

log = logging.getLogger(__name__)


def run_job(job: Job) -> str | None:
    """Returns what went wrong, if anything did."""
    try:
        job.work_file("lock").parent.mkdir(parents=True, exist_ok=True)
        with FileLock(job.work_file("lock")):  # another run may be writing into the same folder
            if not all(finished(cell, key, job.folder) for cell, key in zip(job.cells, job.keys, strict=True)):
                with imported(job.cells[0].strategy) as loaded:
                    _run(job, loaded)
        return None
    except (Exception, SystemExit) as error:
        message = explain(error, job.cells[0].strategy)
        if not isinstance(error, ClnluError | OSError):
            with suppress(ClnluError):
                write_text(job.work_file("log"), traceback.format_exc())
                message += f"\n  The traceback is in {job.work_file('log')}."
        return message
    finally:
        gc.collect()


def hardware_for(cell: Cell, share: Share) -> Hardware:
    precision = cell.run.precision_given(has_bfloat16(cell.device))
    return Hardware(
        device=torch.cuda.get_device_name() if cell.device == "cuda" else "cpu",
        processor=processor()[0],
        threads=share.threads,
        precision=precision,
        jobs=share.jobs,
        tf32=cell.device == "cuda" and precision == "bfloat16",
    )


def _run(job: Job, loaded: Imported) -> None:
    if job.engine != engine_code():
        raise ClnluError("clnlu-bench or one of its libraries was changed during the run. Run it again.")
    torch.set_num_threads(job.share.threads)
    # Adam's moments decay into denormal numbers, on which a CPU is many times slower.
    torch.set_flush_denormal(True)
    remove_abandoned(job.work_file("checkpoint").parent)
    hardware = hardware_for(job.cells[0], job.share)
    path, conditions = job.work_file("checkpoint"), (list(job.keys), hardware, job.cells[0].setup)
    experiment = Experiment(job.cells, loaded, hardware)
    if content := checkpoint.read(path, conditions):
        try:
            checkpoint.resume(experiment, content)
        except Exception as error:  # a strategy's objects can fail in any way
            log.warning("%s cannot be restored (%r), so its work is done again.", path, error)
            experiment = Experiment(job.cells, loaded, hardware)
    due = time.monotonic() + cache.CHECKPOINT_SECONDS
    with _reporting(job, experiment), ExitStack() as loggers:
        senders = [loggers.enter_context(logging_to(cell, job.folder.root)) for cell in job.cells]
        while not experiment.finished:
            experiment.advance()
            for send, results in zip(senders, experiment.results, strict=True):
                send(results)
            loaded.code.refuse_unkeyed()
            if time.monotonic() >= due and not experiment.finished:
                content = _snapshot(job, experiment)
                if content:
                    checkpoint.write(path, conditions, content)
                due = time.monotonic() + cache.CHECKPOINT_SECONDS if content else math.inf
    for number, key in enumerate(job.keys):
        record = make_record(experiment, number, key)
        if job.cells[number].setup.keep_model:
            experiment.model.learner.strategy.settings = experiment.settings[number]
            experiment.model.save(job.folder.model_path(record))
        job.folder.save_curves(record, experiment.results[number].epochs)
        job.folder.save(record)
    for suffix in ("checkpoint", "progress", "log"):
        job.work_file(suffix).unlink(missing_ok=True)


def _snapshot(job: Job, experiment: Experiment) -> bytes | None:
    """State that a checkpoint cannot hold costs only the checkpoints."""
    try:
        return checkpoint.snapshot(experiment)
    except ClnluError as obstacle:
        log.warning("%s goes on without checkpoints: %s.", job, obstacle)
        return None


@contextmanager
def _reporting(job: Job, experiment: Experiment) -> Iterator[None]:
    """Keep the job's progress file up to date, weighing steps by their training data."""
    sizes = [sum(len(experiment.experiences[i].train) for i in arrival) for arrival in experiment.arrivals]
    learner, over = experiment.model.learner, threading.Event()
    if learner.strategy.category == "bound":  # it trains on all data so far
        sizes = list(accumulate(sizes))

    def report() -> None:
        while not over.wait(0.25):
            done = learner.steps_done
            within = sum(sizes[done : done + 1]) * learner.epochs / learner.train_epochs * learner.is_training
            work = sum(sizes[:done]) + within
            of_first = min(1, work / sizes[0])
            of_rest = max(0, work - sizes[0]) / sum(sizes[1:]) if sizes[1:] else of_first
            with suppress(OSError):
                job.work_file("progress").write_text(f"{done} {of_first} {of_rest}")

    thread = threading.Thread(target=report, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
