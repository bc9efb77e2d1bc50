"""Finds pretrained models and word vectors on disk, and says which revision they are."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import xxhash

from clnlu_bench import registry
from clnlu_bench.errors import ClnluError
from clnlu_bench.settings import EncoderSettings

RANDOM_VECTORS = "random"
TOKENIZER_FILES = ["config.json", "tokenizer*", "special_tokens_map.json", "vocab.*", "merges.txt", "*.model"]
# In order of preference. Each is one file, or shards that `NAME.index.json` lists.
WEIGHTS = ("model.safetensors", "pytorch_model.bin")


@dataclass(frozen=True)
class Pretrained:
    path: Path
    revision: str


def source_of(encoder: EncoderSettings) -> str | None:
    """The name or path of what an encoder starts from, if it is ours to find."""
    if encoder.reads_words:
        return None if encoder.vectors == RANDOM_VECTORS else encoder.vectors
    return None if encoder.name in registry.encoders() else encoder.name


def on_disk(name: str) -> Pretrained | None:
    """A local file or folder, or a model that was downloaded before. `NAME@REVISION` pins one."""
    path = Path(name)
    if path.exists():
        files = sorted(each for each in path.iterdir() if each.is_file()) if path.is_dir() else [path]
        stamps = tuple((file, file.stat().st_mtime_ns) for file in files)
        return Pretrained(path, _content_digest(stamps))
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?(@\S+)?", name):
        raise ClnluError(f"Unknown encoder or vectors {name!r}: there is no such file or folder.")
    from huggingface_hub import try_to_load_from_cache

    repository, _, revision = name.partition("@")
    config = try_to_load_from_cache(repository, "config.json", revision=revision or None)
    if isinstance(config, str) and weight_files(folder := Path(config).parent):
        return Pretrained(folder, folder.name)
    return None


def pinned(encoder: EncoderSettings) -> EncoderSettings:
    """With the revision that is in use, if it starts from a Hugging Face name that has none."""
    source = source_of(encoder)
    if not source or "@" in source or Path(source).exists():
        return encoder
    return encoder.model_copy(
        update={"vectors" if encoder.reads_words else "name": f"{source}@{locate(source).revision}"}
    )


def weight_files(folder: Path) -> list[Path]:
    """The files of a checkpoint's weights, if all of them are there."""
    for name in WEIGHTS:
        index = folder / f"{name}.index.json"
        shards = set(json.loads(index.read_bytes())["weight_map"].values()) if index.is_file() else set()
        for files in ([folder / name], [folder / shard for shard in sorted(shards)]):
            if files and all(map(Path.is_file, files)):
                return files
    return []


def locate(name: str) -> Pretrained:
    """Like `on_disk`, but downloads a Hugging Face model that is missing."""
    if found := on_disk(name):
        return found
    from huggingface_hub import snapshot_download

    repository, _, revision = name.partition("@")
    cause = "it has no PyTorch weights"
    try:
        # The weights come last, so that their presence means that the download is whole.
        sharded = {name: [f"{name}.index.json", name.replace(".", "-*-of-*.")] for name in WEIGHTS}
        for files in (TOKENIZER_FILES, *(each for name in WEIGHTS for each in ([name], sharded[name]))):
            snapshot_download(repository, revision=revision or None, allow_patterns=files)
            if found := on_disk(name):
                return found
    except Exception as error:  # the hub's client raises a dozen unrelated types
        cause = str(error).strip().splitlines()[0]
    raise ClnluError(
        f"Unknown encoder {name!r}: it is not one of {', '.join(registry.encoders())}, not a local folder, "
        f"and could not be downloaded from huggingface.co ({cause})."
    )


@cache
def _content_digest(stamps: tuple[tuple[Path, int], ...]) -> str:
    digest = xxhash.xxh3_128()
    for path, _ in stamps:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, xxhash.xxh3_128).digest())
    return digest.hexdigest()
