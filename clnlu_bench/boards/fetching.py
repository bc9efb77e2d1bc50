"""Gets the data and encoders of a board, for this machine or for one with no network."""

import shutil
from pathlib import Path

from clnlu_bench import pretrained
from clnlu_bench.boards.board import load_boards
from clnlu_bench.boards.cells import Choices, plan
from clnlu_bench.errors import ClnluError
from clnlu_bench.files import atomic_file, write_text
from clnlu_bench.records.schema import HALVED
from clnlu_bench.streams.scenario import find_scenario


def fetch(board: str | Path, *, to: str | Path | None = None, half: bool = False) -> list[Path]:
    """Download the data and encoders of a board or suite, so that it runs with no network. Returns where they are.

    `to` gets copies: `data/` for `CLNLU_DATA`, and `hub/` for `HF_HUB_CACHE`. With `half`, their weights are
    rounded to float16 and their revision ends in `-float16`, so that records state it.
    """
    if half and to is None:
        raise ClnluError("--half makes copies, so it needs --to FOLDER.")
    boards = load_boards(board)
    sources = {
        source for each in boards for name in each.scenarios for source in find_scenario(name, each.folder).sources
    }
    names = {pretrained.source_of(cell.setup.encoder) for each in boards for cell in plan(each, Choices(seeds=[0]))}
    files = {source.path: source.fetch() for source in sorted(sources, key=lambda source: source.path)}
    encoders = {name: pretrained.locate(name) for name in sorted(filter(None, names))}
    if to is None:
        return [*files.values(), *(each.path for each in encoders.values())]
    return [
        *(_copy(file, Path(to, "data", place)) for place, file in files.items()),
        *(_copy_encoder(name, found, Path(to, "hub"), half) for name, found in encoders.items()),
    ]


def _copy(file: Path, target: Path) -> Path:
    with file.open("rb") as content, atomic_file(target) as copy:
        shutil.copyfileobj(content, copy)
    return target


def _copy_encoder(name: str, found: pretrained.Pretrained, hub: Path, half: bool) -> Path:
    """In the layout of Hugging Face's cache. A user's own file or folder is left where the board names it."""
    from huggingface_hub.file_download import repo_folder_name

    if Path(name).exists():
        return found.path
    repository, _, pin = name.partition("@")
    halved = pretrained.weight_files(found.path) if half else []
    if any(file.suffix != ".safetensors" for file in halved):
        raise ClnluError(f"{name} has no safetensors weights, which --half needs.")
    folder = hub / repo_folder_name(repo_id=repository, repo_type="model")
    snapshot = folder / "snapshots" / (found.revision.removesuffix(HALVED) + HALVED if half else found.revision)
    for file in filter(Path.is_file, found.path.iterdir()):
        (_halve if file in halved else _copy)(file, snapshot / file.name)
    write_text(folder / "refs" / (pin or "main"), snapshot.name)
    return snapshot


def _halve(file: Path, target: Path) -> Path:
    import numpy as np
    import safetensors.numpy

    weights = safetensors.numpy.load_file(file)
    halved = {key: value.astype(np.float16) if value.dtype == np.float32 else value for key, value in weights.items()}
    with atomic_file(target) as copy:
        copy.write(safetensors.numpy.save(halved, {"format": "pt"}))
    return target
