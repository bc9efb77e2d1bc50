"""Looks through everything that an object holds, to size it or to tell whether it has changed."""

import logging
import types
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
import xxhash
from avalanche.benchmarks.utils import AvalancheDataset
from torch import Tensor, nn

from clnlu_bench.data.utterance import Utterance
from clnlu_bench.models.encoder import Fixed
from clnlu_bench.models.tokens import Tokens
from clnlu_bench.settings import Settings
from clnlu_bench.training.seen import SeenUtterances

SCALARS = (bool, int, float, str, bytes)
VALUES = (*SCALARS, Tensor, np.ndarray, np.generic, AvalancheDataset, Utterance)
NOT_STATE = (type, types.ModuleType, logging.Logger, Fixed, type(None))
HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
MODULE_PLUMBING = vars(nn.Module()).keys() - {"_parameters", "_buffers", "_modules", *HOOKS}
# SplitMix64's odd constants (Steele, Lea and Flood 2014), as signed numbers.
MIXERS = tuple(each - 2**64 for each in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))
CHECKSUM_WORDS = 2**24


@dataclass(frozen=True)
class Footprint:
    """`parameters` counts floating-point numbers: weights, memories and statistics alike."""

    parameters: int = 0
    size_bytes: int = 0
    stored_examples: int = 0

    def __add__(self, other: "Footprint") -> "Footprint":
        return Footprint(
            self.parameters + other.parameters,
            self.size_bytes + other.size_bytes,
            self.stored_examples + other.stored_examples,
        )


def reachable(root: object) -> Iterator[Any]:
    """Each object that `root` leads to, in a fixed order."""
    pending: list[Any] = [root]
    visited: dict[int, object] = {}  # holds the objects, so that their ids are not reused
    while pending:
        item = pending.pop()
        if isinstance(item, SCALARS):
            yield item
        elif id(item) not in visited and not isinstance(item, NOT_STATE):
            visited[id(item)] = item
            yield item
            pending.extend(_parts(item))


def _parts(item: Any) -> list[Any]:
    if isinstance(item, np.ndarray) and item.dtype.kind in "OUST":
        return list(item.flat)
    if isinstance(item, (*VALUES, Footprint, Settings)):
        return []
    if isinstance(item, Tokens):  # its texts are the same utterances again
        return [item.ids, item.mask, item.word_starts]
    if isinstance(item, Mapping):
        return [part for pair in item.items() for part in pair]
    if isinstance(item, (set, frozenset)):
        return sorted(item, key=repr)
    if isinstance(item, (list, tuple, deque)):
        return list(item)
    if isinstance(item, types.FunctionType):
        return [*_enclosed(item), item.__defaults__, item.__kwdefaults__, *vars(item).values()]
    if isinstance(item, types.MethodType):
        return [item.__func__, item.__self__]
    if isinstance(item, partial):
        return [item.func, item.args, item.keywords]
    attributes = getattr(item, "__dict__", {})
    if isinstance(item, nn.Module):
        return [_plain(name, value) for name, value in attributes.items() if name not in MODULE_PLUMBING]
    return [*attributes.values(), *(getattr(item, name, None) for name in getattr(type(item), "__slots__", ()))]


def _plain(name: str, value: Any) -> Any:
    """Hooks are numbered across the process, so their numbers are left out."""
    return (list(value.values()) or None) if name in HOOKS else value


def _enclosed(function: types.FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not yet assigned
            yield cell.cell_contents


def footprint(root: object, seen: SeenUtterances | None = None) -> Footprint:
    """What `root` keeps. Token ids and texts are stored examples if they are among those `seen`."""
    parameters = size = examples = 0
    declared = Footprint()
    for item in reachable(root):
        if isinstance(item, (np.ndarray, np.generic)) and item.dtype.kind in "biuf":
            item = torch.tensor(item)
        examples += seen.count(item) if seen else 0
        if isinstance(item, Tensor):
            parameters += item.numel() * item.is_floating_point()
            size += item.numel() * item.element_size()
        elif isinstance(item, Tokens):
            size += sum(len("".join(text)) for text in item.texts)
        elif isinstance(item, AvalancheDataset):
            examples += len(item)
            size += len(item) * footprint(item[0]).size_bytes if len(item) else 0
        elif isinstance(item, Footprint):
            declared += item
        elif isinstance(item, VALUES):
            examples += isinstance(item, Utterance)
            size += len(item) if isinstance(item, (str, bytes)) else 8
    return declared + Footprint(parameters, size, examples)


def digest(root: object) -> str:
    """Changes whenever any value that `root` leads to changes."""
    hasher = xxhash.xxh3_128()
    on_gpu = []
    for item in reachable(root):
        if isinstance(item, Tensor):
            hasher.update(f"{item.shape}{item.requires_grad}".encode())
            raw = item.detach().contiguous().flatten().view(torch.uint8)
            if raw.is_cuda:
                on_gpu.append(raw)
            else:
                hasher.update(raw.cpu().numpy().data)
        elif isinstance(item, Tokens):
            hasher.update(ascii(item.texts.tolist()).encode())
        elif isinstance(item, np.ndarray):
            hasher.update(item.tobytes())
        elif isinstance(item, (*VALUES, Footprint)):
            hasher.update(f"{len(item) if isinstance(item, AvalancheDataset) else item!r},".encode())
    if on_gpu:
        hasher.update(repr(checksums(on_gpu)).encode())
    return hasher.hexdigest()


def checksums(parts: list[Tensor]) -> list[int]:
    """Hash bytes where they lie, which spares copying a model to the host. Each word is mixed with its place."""
    spare = parts[0].new_zeros(-sum(map(len, parts)) % 8)
    sums = []
    for words in torch.cat([*parts, spare]).view(torch.long).split(CHECKSUM_WORDS):
        words += MIXERS[0] * torch.arange(len(words), device=words.device)
        for mixer in MIXERS:
            words ^= (words >> 32) & 0xFFFFFFFF
            words *= mixer
        sums.append(words.sum())
    return torch.stack(sums).tolist()
