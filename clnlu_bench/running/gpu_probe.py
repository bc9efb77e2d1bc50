"""A script that tries each visible GPU. It prints, as JSON, those that work and what is wrong with the others."""

import json
import os

import torch


def probe() -> tuple[list[tuple[str, int]], list[str]]:
    """A card is its name in `CUDA_VISIBLE_DEVICES` and its bytes of memory. A MIG slice has only its own."""
    try:
        torch.cuda.init()
    except (AssertionError, RuntimeError) as error:  # the former from a torch without CUDA
        return [], [_cause(error)]
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    cards, faults = [], []
    for index in range(torch.cuda.device_count()):
        name = visible.split(",")[index].strip() if visible else str(index)
        try:
            torch.ones(1, device=torch.device("cuda", index)).item()
            cards.append((name, torch.cuda.mem_get_info(index)[1]))
        except RuntimeError as error:
            faults.append(f"GPU {name}: {_cause(error)}")
    return cards, faults


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


if __name__ == "__main__":
    print(json.dumps(probe()))
