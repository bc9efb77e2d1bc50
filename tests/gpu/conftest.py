"""These tests run on a real GPU or, with PRETEND_GPU=1, on the pretend one."""

import os

import pytest
import torch

if os.environ.get("PRETEND_GPU"):
    import pretend_gpu

    import clnlu_bench.models.transformer
    import clnlu_bench.running.worker  # noqa: F401

    pretend_gpu.install()


@pytest.fixture(autouse=True)
def gpu():
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")


@pytest.fixture
def replays(monkeypatch):
    """Turns graphs on, and is a list that grows with each replay of one."""
    monkeypatch.setenv("CLNLU_CUDA_GRAPHS", "1")
    seen, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: seen.append(1) or replay(graph))
    return seen
