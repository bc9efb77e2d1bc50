"""Scores the current step's dev data between epochs, for early stopping and for the curves."""

import logging
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from clnlu_bench.models.decoding import Decoder
from clnlu_bench.models.encoder import Remembered
from clnlu_bench.models.examples import IGNORE, Examples, labels_by_utterance
from clnlu_bench.problems.frame import Frame
from clnlu_bench.records.curves import DEV_SCORE
from clnlu_bench.training.stages import remembering

if TYPE_CHECKING:
    from clnlu_bench.training.learner import Learner

log = logging.getLogger(__name__)


class DevScorer:
    """It takes the network's own scores, and the best label at each place."""

    def __init__(self, learner: "Learner") -> None:
        self.learner, self.model, self.problem = learner, learner.model, learner.setup.problem

    @cached_property
    def batches(self) -> list[Examples]:
        dev = self.learner.dev_data
        return [dev.pick(rows, x.shape[1]) for rows, x in dev.x.by_length()]

    @cached_property
    def gold(self) -> list[Frame]:
        return [frame for batch in self.batches for frame in self._frames(batch.y, batch)]

    @cached_property
    def features(self) -> Remembered | None:
        encoder, x = self.model.encoder, self.learner.dev_data.x
        with remembering(encoder, None):  # those of the training data may claim to be all that is asked for
            return self.learner.stages.features(encoder, x) if self.model.features_are_fixed else None

    def _frames(self, y: Tensor, batch: Examples) -> Iterator[Frame]:
        return self.problem.frames(labels_by_utterance(y, batch.y != IGNORE), self.learner.labels)

    def _outputs(self) -> list[tuple[Tensor, Examples]]:
        self.model.eval()
        return [(self.model(batch.x, batch.t), batch) for batch in self.batches]

    def _noted_score(self, outputs: list[tuple[Tensor, Examples]]) -> float:
        model = self.model
        frames = (f for out, b in outputs for f in self._frames(model.decode(model.scored(out), b.x, Decoder()), b))
        score = self.problem.score(self.gold, frames).get(self.problem.main.name, 0)
        self.learner.curves.note(DEV_SCORE, score)
        return score

    @torch.no_grad()
    def quality(self) -> tuple[float, float]:
        """The score, and the loss with its sign turned."""
        outputs = self._outputs()
        score, losses = self._noted_score(outputs), [self.model.loss(out, batch.y, "sum") for out, batch in outputs]
        self.model.train()
        return score, -float(torch.stack(losses).sum())

    @torch.no_grad()
    def watch(self) -> None:
        """Score for the curve alone: off the clock, and so that training goes on as it would have."""
        stages, now = self.learner.stages, self.learner.stages.seconds()
        if self.batches and not stages.code.has_altered(self.model):  # a hook may be collecting what it sees
            self._watch()
        stages.set_clock(now)

    def _watch(self) -> None:
        modes, device = {layer: layer.training for layer in self.model.modules()}, self.learner.device
        try:
            with (
                torch.random.fork_rng([device] * (device.type == "cuda"), device_type="cuda"),
                remembering(self.model.encoder, self.features),
            ):
                self._noted_score(self._outputs())
        except Exception as error:  # a strategy may be training its network for something other than labels
            log.warning(
                "This step has no further dev scores, since the network cannot be scored between epochs: %r", error
            )
            self.batches = []
        for layer, mode in modes.items():
            layer.training = mode
