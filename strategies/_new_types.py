"""Learning slot types from data in which the earlier ones are not marked."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from torch import Tensor

from clnlu_bench import IMPOSSIBLE, Model

from ._domains import Tagger


class NewTypes(NamedTuple):
    """`is_marked` (C,) is true for the step's slot tags, and `outside` is the number of O."""

    is_marked: Tensor
    outside: int

    @classmethod
    def of(cls, names: Sequence[str], met: Tensor, taught: Tensor) -> Self | None:
        """None unless the labels that the step has `met` (C,) include slot tags, and none of those was `taught`."""
        is_marked = met & met.new_tensor([name[:2] in ("B-", "I-") for name in names])
        is_alone = "O" in names and is_marked.any() and not (is_marked & taught).any()
        return cls(is_marked, names.index("O")) if is_alone else None

    def start(self, model: Tagger) -> None:
        """Each new tag starts level with O, in every domain."""
        for rows in (*model.head.parameters(), model.offsets.transpose(0, 1)):
            rows.data[self.is_marked] = rows.data[self.outside].clone()

    def open_choices(self, logits: Tensor, y: Tensor) -> Tensor:
        """An unmarked word may be a slot of any earlier type, so there those do not compete."""
        hidden = ~self.is_marked[:, None] & (y == self.outside)[:, None]
        hidden[:, self.outside] = False
        return logits.masked_fill(hidden, IMPOSSIBLE)

    def keep_other_rows(self, model: Model) -> None:
        """If O's row learned, it would rise over the earlier types."""
        for rows in model.head.parameters():
            assert rows.grad is not None
            rows.grad.movedim(0, -1).mul_(self.is_marked)
