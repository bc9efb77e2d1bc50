"""Learning slot types from data in which the earlier ones are not marked."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from torch import Tensor

from clnlu_bench import IMPOSSIBLE

from ._domains import Tagger


def new_tags_alone(names: Sequence[str], marked: Tensor, taught: Tensor) -> Tensor | None:
    """The slot tags among the `marked` labels, if there are some and none has been `taught`."""
    is_slot = taught.new_tensor([name[:2] in ("B-", "I-") for name in names])
    tags = marked[is_slot[marked]]
    return tags if "O" in names and len(tags) and not taught[tags].any() else None


@contextmanager
def against_outside(model: Tagger, tags: Tensor, outside: int) -> Iterator[None]:
    """Training sees only the `tags` and O. The output layer then is as it was, but for their margins over O.

    An unmarked word may belong to any earlier type, so it says nothing of those.
    """
    weight, bias = _rows(model)
    earlier = weight.clone(), bias.clone()
    bias.fill_(IMPOSSIBLE)
    weight[tags], model.offsets[:, tags] = weight[outside].clone(), model.offsets[:, [outside]]
    bias[tags] = bias[outside] = earlier[1][outside]
    yield
    for rows, then in zip(_rows(model), earlier, strict=True):
        then[tags] = then[outside] + rows[tags] - rows[outside]
        rows.copy_(then)


def _rows(model: Tagger) -> list[Tensor]:
    return [model.head.get_parameter(name).data for name in ("weight", "bias")]
