"""What this machine has, found without importing torch."""

import json
import logging
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from clnlu_bench.errors import ClnluError

# What a cell with a base-sized encoder needs at its peak.
CELL_BYTES = 4e9
MOST_CELLS_ON_A_GPU = 8
PROBE = Path(__file__).with_name("gpu_probe.py")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Gpu:
    id: str
    memory_bytes: float


@dataclass(frozen=True)
class Share:
    """How the machine is divided between cells."""

    jobs: int
    threads: int


@cache
def _probed() -> tuple[list[Gpu], list[str]]:
    """The cards that work, and what is wrong with the others. Only torch can tell, in a process of its own."""
    if not shutil.which("nvidia-smi"):
        return [], []
    answer = subprocess.run([sys.executable, "-P", PROBE], capture_output=True, text=True)
    if answer.returncode:
        return [], [answer.stderr.strip().rpartition("\n")[2] or f"torch ended with status {answer.returncode}"]
    cards, faults = json.loads(answer.stdout.splitlines()[-1])
    return [Gpu(*card) for card in cards], faults


def gpus() -> list[Gpu]:
    """The GPUs that this process may use, and on which the installed torch has computed."""
    return _probed()[0]


def choose_device(device: str) -> str:
    if device not in ("auto", "cpu", "cuda"):
        raise ClnluError(f"The device must be auto, cpu or cuda, not {device!r}.")
    if device == "cpu":
        return device
    cards, faults = _probed()
    cause = "; ".join(faults)
    if device == "cuda" and not cards:
        raise ClnluError(f"No CUDA GPU can be used: {cause or 'nvidia-smi is not installed'}. Use --device cpu.")
    if faults:
        log.warning("Running on %s: %s.", "the other GPUs" if cards else "the CPU", cause)
    return "cuda" if cards else "cpu"


def divide(cells: int, jobs: int | None, cards: list[Gpu]) -> Share:
    """One-thread cells side by side outrun the same cells in turn, so threads get only the cores left over.

    `cells` counts finished cells too: the threads, and with them the scores, must not change on a resume.
    """
    import loky
    import psutil

    cores = loky.cpu_count(only_physical_cores=True)
    if jobs is None:
        room = [cells, cores, psutil.virtual_memory().total // CELL_BYTES]
        if cards:
            room.append(sum(min(MOST_CELLS_ON_A_GPU, card.memory_bytes // CELL_BYTES) for card in cards))
        jobs = max(1, int(min(room)))
    return Share(jobs, max(1, cores // jobs))
