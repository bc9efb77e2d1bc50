"""Choosing a GPU, and the CUDA path on the pretend one."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from clnlu_bench import ClnluError
from clnlu_bench.running import gpu_probe, machine


@pytest.fixture
def probe_says(tmp_path, monkeypatch):
    def answer(script):
        (tmp_path / "probe.py").write_text(script)
        monkeypatch.setattr(machine, "PROBE", tmp_path / "probe.py")
        monkeypatch.setattr(machine.shutil, "which", lambda _: "nvidia-smi")
        machine._probed.cache_clear()

    yield answer
    machine._probed.cache_clear()


@pytest.mark.parametrize("script", ["print('[[], [\"driver too old\"]]')", "raise OSError('driver too old')"])
def test_a_card_that_torch_cannot_use_is_passed_over_with_the_cause(probe_says, caplog, script):
    probe_says(script)
    assert machine.choose_device("auto") == "cpu" and "driver too old" in caplog.text
    with pytest.raises(ClnluError, match="driver too old"):
        machine.choose_device("cuda")


def test_a_slice_of_a_card_runs_only_the_cells_that_fit_it(probe_says):
    probe_says(f"print({json.dumps([[['MIG-1', 5e9]], []])!r})")
    assert machine.choose_device("auto") == "cuda"
    assert machine.divide(20, None, machine.gpus()).jobs == 1


def test_the_probe_computes_on_each_card(monkeypatch):
    def ones(_, device):
        if device.index == 0:
            raise RuntimeError("no kernel image is available.\nMore advice.")
        return torch.zeros(1)

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3, 5")
    monkeypatch.setattr(torch, "ones", ones)
    for name, stand_in in {"init": lambda: None, "device_count": lambda: 2, "mem_get_info": lambda _: (1, 9)}.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    assert gpu_probe.probe() == ([("5", 9)], ["GPU 3: no kernel image is available"])


@pytest.mark.skipif(torch.cuda.is_available(), reason="tests/gpu runs on the real one")
def test_the_cuda_tests_pass_on_the_pretend_gpu():
    """In a process of their own, since the pretend GPU changes torch for good."""
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", Path(__file__).parents[1] / "gpu"]
    ran = subprocess.run(command, env=os.environ | {"PRETEND_GPU": "1"}, capture_output=True, text=True)
    assert ran.returncode == 0 and "skipped" not in ran.stdout, ran.stdout[-3000:]
