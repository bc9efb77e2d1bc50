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
