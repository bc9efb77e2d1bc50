"""Attributes as JSON and tensors, from which nothing but the types named here can be built."""

from collections import Counter, OrderedDict
from dataclasses import fields
from typing import Any

import numpy as np
import torch
from torch import Tensor

from clnlu_bench.data.utterance import Utterance
from clnlu_bench.models.examples import Examples
from clnlu_bench.models.tokens import Tokens
from clnlu_bench.training.buffer import Buffer
from clnlu_bench.training.footprint import Footprint

COLLECTIONS = {each.__name__: each for each in (list, tuple, set, frozenset)}
MAPPINGS = {each.__name__: each for each in (dict, OrderedDict, Counter)}
DATACLASSES = {each.__name__: each for each in (Buffer, Examples, Footprint, Tokens, Utterance)}


class NotPlain(Exception):
    pass


def described(value: Any, tensors: list[Tensor], device: torch.device) -> Any:
    """A scalar, or a type's name followed by the parts. Tensors are appended to `tensors`."""
    kind = type(value)
    if kind in (type(None), bool, int, float, str):
        return value
    if isinstance(value, np.integer | np.floating | np.bool_):
        return ["number", value.dtype.name, value.item()]
    if kind is np.ndarray and value.dtype.kind in "biuf":
        return ["array", described(torch.tensor(value.copy()), tensors, device)]
    if isinstance(value, Tensor) and not (value.requires_grad or value.is_sparse or value.is_complex()):
        tensors.append(value)
        return ["tensor", len(tensors) - 1, value.device.type == device.type]
    name, parts = kind.__name__, value
    if kind is np.ndarray and value.dtype == object and value.ndim == 1:
        name = "objects"
    elif kind in MAPPINGS.values():
        parts = value.items()
    elif kind in DATACLASSES.values():
        parts = (getattr(value, field.name) for field in fields(value))
    elif kind not in COLLECTIONS.values():
        raise NotPlain
    return [name, *(described(part, tensors, device) for part in parts)]


def rebuilt(description: Any, tensors: list[Tensor], device: torch.device) -> Any:
    if not isinstance(description, list):
        return description
    name, *parts = (rebuilt(part, tensors, device) for part in description)
    if name == "tensor":
        return tensors[parts[0]].to(device if parts[1] else "cpu")
    if name == "number":
        return np.dtype(parts[0]).type(parts[1])
    if name == "array":
        return parts[0].cpu().numpy()
    if name == "objects":
        return np.fromiter(parts, object, len(parts))
    if name in MAPPINGS:
        return MAPPINGS[name](dict(parts))
    return DATACLASSES[name](*parts) if name in DATACLASSES else COLLECTIONS[name](parts)
