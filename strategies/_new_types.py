"""Learning slot types from data in which the earlier ones are not marked."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor

from clnlu_bench import IGNORE, IMPOSSIBLE, Examples, Model

from ._domains import Tagger


class NewTypes(NamedTuple):
    """`is_marked` (C,) is true for the step's slot tags, and `outside` is the number of O.

    The tags that are `contested` (C,) learn to beat the earlier types on their words, and not only O.
    """

    is_marked: Tensor
    outside: int
    contested: Tensor

    @classmethod
    def of(cls, names: Sequence[str], met: Tensor, taught: Tensor) -> Self | None:
        """None unless the labels that the step has `met` (C,) include slot tags, and none of those was `taught`."""
        is_marked = met & met.new_tensor([name[:2] in ("B-", "I-") for name in names])
        is_alone = "O" in names and is_marked.any() and not (is_marked & taught).any()
        return cls(is_marked, names.index("O"), torch.zeros_like(met)) if is_alone else None

    def start(self, model: Tagger) -> None:
        """Each new tag starts level with O, in every domain."""
        for rows in (*model.head.parameters(), model.offsets.transpose(0, 1)):
            rows.data[self.is_marked] = rows.data[self.outside].clone()

    def open_choices(self, logits: Tensor, y: Tensor) -> Tensor:
        """Only the new tags' margins over O learn. An unmarked word may be a slot of any earlier type."""
        margins = logits - logits[:, self.outside, None]
        earlier = margins.detach().masked_fill(~self.contested[y.clamp(min=0)][:, None], IMPOSSIBLE)
        earlier[:, self.outside] = 0
        return torch.where(self.is_marked[:, None], margins, earlier)

    @torch.no_grad()
    def contest(self, model: Tagger, data: Examples) -> bool:
        """Contest the tags that lose most of their own words to earlier types, and say if there are any.

        To contest them all would take the earlier types' words from them too.
        """
        lost = torch.zeros(len(self.is_marked), device=data.y.device)
        for rows, x in data.x.by_length():
            batch = data.pick(rows, x.shape[1])
            best = model.eval()(x).argmax(1)
            is_lost = ~self.is_marked[best] & (best != self.outside)
            lost.index_add_(0, batch.y[batch.y != IGNORE], is_lost[batch.y != IGNORE].float() - 0.5)
        return bool(self.contested.copy_(self.is_marked & (lost > 0)).any())

    def keep_other_rows(self, model: Model) -> None:
        """If O's row learned, it would rise over the earlier types."""
        for rows in model.head.parameters():
            assert rows.grad is not None
            rows.grad.movedim(0, -1).mul_(self.is_marked)
