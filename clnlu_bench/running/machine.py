"""What this machine has, found without importing torch."""

import importlib.util
import os
import platform
import runpy
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from clnlu_bench.errors import ClnluError

# What a cell with a base-sized encoder needs at its peak.
CELL_BYTES = 4e9
MOST_CELLS_ON_A_GPU = 8


@dataclass(frozen=True)
class Gpu:
    id: str
    memory_bytes: float


@dataclass(frozen=True)
class Share:
    """How the machine is divided between cells."""

    jobs: int
    threads: int


def gpus() -> list[Gpu]:
    """The GPUs that this process may use, if the installed torch can use any."""
    torch = importlib.util.find_spec("torch")
    if not (shutil.which("nvidia-smi") and torch and torch.origin):
        return []
    if not runpy.run_path(str(Path(torch.origin).with_name("version.py")))["cuda"]:
        return []
    query = ["nvidia-smi", "--query-gpu=index,memory.total", "--format=csv,noheader,nounits"]
    answer = subprocess.run(query, capture_output=True, text=True)
    listed = dict(line.split(", ") for line in answer.stdout.splitlines()) if answer.returncode == 0 else {}
    memory = {index: float(mebibytes) * 2**20 if mebibytes.isdigit() else 0 for index, mebibytes in listed.items()}
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(memory)).split(",") if memory else []
    return [Gpu(name, memory.get(name, min(memory.values()))) for name in visible if name not in ("", "-1")]


def choose_device(device: str) -> str:
    if device not in ("auto", "cpu", "cuda"):
        raise ClnluError(f"The device must be auto, cpu or cuda, not {device!r}.")
    if device != "cpu" and gpus():
        return "cuda"
    if device == "cuda":
        raise ClnluError("No CUDA GPU is visible, or this torch was built without CUDA. Use --device cpu.")
    return "cpu"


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


def processor() -> tuple[str, bool]:
    """The CPU's name, and whether it multiplies bfloat16 in hardware."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    facts = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    native = {"avx512_bf16", "amx_bf16"} & set(facts.get("flags", "").split())
    return facts.get("model name") or platform.processor() or platform.machine(), bool(native)
