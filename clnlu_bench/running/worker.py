"""Runs a job to its records, with checkpoints on the way."""

import gc
import logging
import math
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate

import torch
from filelock import FileLock

from clnlu_bench import cache
from clnlu_bench.errors import ClnluError
from clnlu_bench.files import remove_abandoned, write_text
from clnlu_bench.models.numerics import precision
from clnlu_bench.records.schema import Hardware
from clnlu_bench.running import checkpoint, machine
from clnlu_bench.running.course import Course, Sheet, Standing
from clnlu_bench.running.job import Job, finished
from clnlu_bench.running.loading import Imported, explain, imported
from clnlu_bench.running.recording import make_record
from clnlu_bench.running.saved_model import save_model
from clnlu_bench.running.source_code import engine_code
from clnlu_bench.training.author import Author
from clnlu_bench.training.labels import Labels
from clnlu_bench.training.learner import Learner
from clnlu_bench.training.stages import Stages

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


def hardware_for(job: Job) -> Hardware:
    cell = job.cells[0]
    name, has_bfloat16 = machine.processor()
    if cell.device == "cuda":
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    wanted = cell.run.precision
    return Hardware(
        device=torch.cuda.get_device_name() if cell.device == "cuda" else "cpu",
        processor=name,
        threads=job.share.threads,
        precision=wanted if wanted != "auto" else "bfloat16" if has_bfloat16 else "float32",
        jobs=job.share.jobs,
    )


def begin(job: Job, loaded: Imported, hardware: Hardware, *, shared_stages: bool = True) -> Standing:
    cell = job.cells[0]
    context = f"{engine_code()} {cell.encoder_revision()} {hardware}" if shared_stages else None
    strategies = [loaded.make(each.strategy_settings) for each in job.cells]
    stages = Stages(context, torch.device(cell.device), Author(cell.strategy.code, cell.strategy.foreign_files))
    learner = Learner(strategy=strategies[0], setup=cell.setup, stages=stages)
    return Standing(learner, Labels(cell.stream.kind), [Sheet(each.settings) for each in strategies])


def _run(job: Job, loaded: Imported) -> None:
    if job.engine != engine_code():
        raise ClnluError("clnlu-bench or one of its libraries was changed during the run. Run it again.")
    torch.set_num_threads(job.share.threads)
    # Adam's moments decay into denormal numbers, on which a CPU is many times slower.
    torch.set_flush_denormal(True)
    remove_abandoned(job.work_file("checkpoint").parent)
    hardware = hardware_for(job)
    standing = begin(job, loaded, hardware)
    conditions = list(job.keys), hardware, job.cells[0].setup
    if saved := checkpoint.read(job.work_file("checkpoint")):
        if saved[0] == conditions:
            standing = saved[1]
        else:  # one record must not mix the rounding and the times of two set-ups
            log.warning("%s starts over: its checkpoint was made with other rows, --jobs or hardware.", job)
    course = Course(job.cells[0], standing, loaded.outside)
    course.restore_inputs()
    due = time.monotonic() + cache.CHECKPOINT_SECONDS
    with precision(hardware.precision), _reporting(job, course):
        while not course.finished:
            course.advance()
            loaded.code.refuse_unkeyed()
            if time.monotonic() >= due and not course.finished:
                is_saved = _save_checkpoint(job, course, conditions)
                due = time.monotonic() + cache.CHECKPOINT_SECONDS if is_saved else math.inf
    for cell, key, sheet in zip(job.cells, job.keys, standing.sheets, strict=True):
        record = make_record(cell, key, course, sheet, hardware)
        if cell.setup.keep_model:
            save_model(job.folder.model_path(record), cell, record, standing.learner, loaded)
        job.folder.save(record)
    for suffix in ("checkpoint", "progress", "log"):
        job.work_file(suffix).unlink(missing_ok=True)


def _save_checkpoint(job: Job, course: Course, conditions: object) -> bool:
    """State that a checkpoint cannot hold costs only the checkpoints."""
    if outside := course.outside.changed():
        obstacle = f"`{min(outside)}` is kept outside the strategy's object"
    else:
        try:
            content = checkpoint.pickled((conditions, course.standing))
        except Exception:  # pickle has no error of its own for this
            obstacle = f"{checkpoint.unpicklable(course.learner)} cannot be pickled"
        else:
            checkpoint.write(job.work_file("checkpoint"), content)
            return True
    log.warning("%s goes on without checkpoints: %s.", job, obstacle)
    return False


@contextmanager
def _reporting(job: Job, course: Course) -> Iterator[None]:
    """Keep the job's progress file up to date, weighing lessons by their training data."""
    sizes = [sum(len(course.experiences[i].train) for i in lesson) for lesson in course.lessons]
    learner, over = course.learner, threading.Event()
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
