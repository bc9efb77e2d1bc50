"""What the benchmarks measure with."""

import os
import subprocess
import time

import torch


def timed(arguments, **environment):
    started = time.perf_counter()
    ran = subprocess.run(list(map(str, arguments)), env=os.environ | environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return time.perf_counter() - started, ran.stdout


def matrix_rate(precision):
    """Operations a second on a product the size of MiniLM's largest, with all cores."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    left, right = (torch.ones(rows, 384, dtype=getattr(torch, precision), device=device) for rows in (4096, 1536))
    times = []
    for _ in range(30):
        started = time.perf_counter()
        (left @ right.T)[0, 0].item()
        times.append(time.perf_counter() - started)
    return 2 * 4096 * 384 * 1536 / min(times)
