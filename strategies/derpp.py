"""DER++: replay stored utterances twice over, against their labels and against their logits of the time."""

from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from clnlu_bench import IGNORE, IMPOSSIBLE, Examples, Learner, Search, Strategy

from ._reservoir import admit


def resized(logits: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Pad with NaN, or cut, each example's logits to `shape`."""
    padding = [
        side for have, want in zip(logits.shape[:0:-1], shape[::-1], strict=True) for side in (0, want - have)
    ]
    return functional.pad(logits, padding, value=torch.nan)


class DerPlusPlus(Strategy):
    """Logits are stored when their experience ends. NaN marks those that did not exist then."""

    class Settings(Strategy.Settings):
        buffer_size: int = Field(200, ge=1)
        alpha: Annotated[float, Search(0.01, 1, log=True)] = Field(0.1, ge=0)
        beta: Annotated[float, Search(0.1, 3, log=True)] = Field(1, ge=0)

    settings: Settings
    category = "rehearsal"
    citation = "Buzzega et al. 2020, Dark Experience for General Continual Learning"
    buffer: Examples | None = None
    logits = torch.zeros(0)
    offered = 0

    def before_backward(self, learner: Learner, **_: Any) -> None:
        assert self.buffer is not None
        drawn = torch.randperm(len(self.buffer))[: len(learner.batch)]
        both = Examples.cat([self.buffer[drawn], self.buffer.sample(len(drawn))])
        for_logits, for_labels = learner.model(both.x, both.t).chunk(2)
        stored = resized(self.logits[drawn], for_logits.shape[1:])
        known = ~stored.isnan()
        learner.loss += self.settings.alpha * functional.mse_loss(for_logits[known], stored[known])
        learner.loss += self.settings.beta * functional.cross_entropy(for_labels, both.y[len(drawn) :])

    @torch.no_grad()
    def after_training_exp(self, learner: Learner, **_: Any) -> None:
        held = len(self.logits)
        chosen = admit(len(learner.train_data), self.offered, self.settings.buffer_size)
        self.offered += len(learner.train_data)
        self.buffer = buffer = Examples.cat([self.buffer, learner.train_data])[chosen]
        logits = learner.model.eval()(buffer.x, buffer.t)
        logits = logits.masked_fill((logits == IMPOSSIBLE) | (buffer.y == IGNORE)[:, None], torch.nan)
        if held:
            logits[chosen < held] = resized(self.logits[chosen[chosen < held]], logits.shape[1:])
        self.logits = logits
