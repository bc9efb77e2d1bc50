"""DER++: replay stored utterances twice over, against their labels and against their logits of the time."""

from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor

from clnlu_bench import IGNORE, IMPOSSIBLE, Buffer, Learner, Search, by_position, widened

from .finetune import FineTune


class DerPlusPlus(FineTune):
    """Logits are stored when their experience ends. Labels that came later are left out of the match."""

    class Settings(FineTune.Settings):
        buffer_size: int = Field(200, ge=1)
        alpha: Annotated[float, Search(0.01, 1, log=True)] = Field(0.1, ge=0)
        beta: Annotated[float, Search(0.1, 3, log=True)] = Field(1, ge=0)

    settings: Settings
    category = "rehearsal"
    citation = "Buzzega et al. 2020, Dark Experience for General Continual Learning"
    logits: tuple[Tensor, ...] = ()  # (words or 1, labels then) for each stored utterance

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.buffer = Buffer()

    def before_backward(self, learner: Learner, **_: Any) -> None:
        drawn, again = (self.buffer.draw(len(learner.batch)) for _ in range(2))
        both = self.buffer[torch.cat([drawn, again])]
        outputs, labels = learner.model(both.x, both.t).chunk(2), both.y.chunk(2)
        now = outputs[0].movedim(1, -1).flatten(0, -2)
        then = torch.cat([widened(self.logits[index], now.shape[1], IMPOSSIBLE) for index in drawn.tolist()])
        places = torch.nonzero_static(labels[0].flatten() != IGNORE, size=len(then))[:, 0]
        known = then != IMPOSSIBLE
        learner.loss += self.settings.alpha * torch.where(known, now[places] - then, 0).square().sum() / known.sum()
        learner.loss += self.settings.beta * learner.model.loss(outputs[1], labels[1])

    @torch.no_grad()
    def after_training_exp(self, learner: Learner, **_: Any) -> None:
        chosen = self.buffer.offer(learner.train_data, self.settings.buffer_size)
        buffer = self.buffer[torch.arange(len(chosen))]
        outputs, _labels = by_position(learner.model.eval()(buffer.x, buffer.t), buffer.y)
        fresh = outputs.split((buffer.y != IGNORE).reshape(len(buffer), -1).sum(1).tolist())
        self.logits = tuple(
            self.logits[index] if index < len(self.logits) else logits.clone()
            for index, logits in zip(chosen.tolist(), fresh, strict=True)
        )
