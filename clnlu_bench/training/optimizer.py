"""Adam that skips the rows of large tables which a step never reads."""

from typing import Any

import torch
from torch import Tensor, nn

from clnlu_bench.models.growing import RowTable

Groups = list[dict[str, Any]]


class RowsInUse:
    """A compact copy of the rows that have been read. The table's gradient stays dense for plugins to see."""

    def __init__(self, table: RowTable) -> None:
        self.table = table
        self.rows = torch.zeros(0, dtype=torch.long)
        self.seen = torch.zeros(len(table.weight), dtype=torch.bool)
        self.compact = nn.Parameter(table.weight.detach()[:0].clone())
        table.sparse, table.lookups = True, []
        table.weight.grad = torch.zeros_like(table.weight)

    def note_lookups(self) -> None:
        if self.table.lookups:
            read = torch.cat(self.table.lookups).unique()
            self.table.lookups.clear()
            self.rows = torch.cat([self.rows, read[~self.seen[read]]])
            self.seen[read] = True

    def zero_grad(self) -> None:
        self.note_lookups()
        gradient = self.table.weight.grad
        if gradient is None or gradient.is_sparse:  # a plugin has cleared it
            self.table.weight.grad = torch.zeros_like(self.table.weight)
        else:
            gradient.index_fill_(0, self.rows, 0)

    def gather(self, moments: dict[str, Tensor]) -> None:
        self.note_lookups()
        self.compact.grad = None
        self.compact.data = self.table.weight.index_select(0, self.rows)
        if self.table.weight.grad is not None:
            self.compact.grad = self.table.weight.grad.index_select(0, self.rows).to_dense()
        for name in moments.keys() - {"step"}:
            if added := len(self.rows) - len(moments[name]):
                moments[name] = nn.functional.pad(moments[name], (0, 0, 0, added))

    def scatter(self) -> None:
        self.table.weight.index_copy_(0, self.rows, self.compact)

    def release(self) -> None:
        self.table.sparse, self.table.lookups = False, None


class RowAdam(torch.optim.Adam):
    """Fused Adam with gradient clipping.

    A row that was never read has zero moments, so plain Adam would not move it either: the result is the
    same. A GPU has the bandwidth for whole tables, and would only lose time in finding the rows.
    """

    def __init__(self, model: nn.Module, groups: Groups, clip: float = 0) -> None:
        self.model, self.clip = model, clip
        tables = {
            module.weight: RowsInUse(module)
            for module in model.modules()
            if isinstance(module, RowTable) and module.weight.requires_grad and module.weight.is_cpu
        }
        self.tables = list(tables.values())
        compacted = [
            group | {"params": [tables[p].compact if p in tables else p for p in group["params"]]} for group in groups
        ]
        super().__init__(compacted, fused=True)

    def zero_grad(self, set_to_none: bool = True) -> None:
        super().zero_grad(set_to_none)
        for rows in self.tables:
            rows.zero_grad()

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for rows in self.tables:
            rows.gather(self.state[rows.compact])
        if self.clip:
            nn.utils.clip_grad_norm_([p for g in self.param_groups for p in g["params"]], self.clip, foreach=True)
        super().step()
        for rows in self.tables:
            rows.scatter()

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"rows": [each.rows for each in self.tables]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        for each, rows in zip(self.tables, state_dict["rows"], strict=True):
            each.rows, each.seen[rows] = rows, True

    def release(self) -> None:
        """Leave the model as it was found, with dense gradients and none held."""
        for rows in self.tables:
            rows.release()
        self.tables = []
        self.model.zero_grad()
