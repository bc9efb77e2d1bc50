"""Scores slices. The strategy gets their tokens and tasks, and never their labels."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from clnlu_bench.errors import ClnluError
from clnlu_bench.models.encoder import Remembered
from clnlu_bench.scoring.tally import Tally, tally_slice
from clnlu_bench.streams.stream import Slice
from clnlu_bench.training.inference import predict_all
from clnlu_bench.training.labels import inputs_of
from clnlu_bench.training.learner import Learner
from clnlu_bench.training.stages import remembering
from clnlu_bench.training.state import digest


@dataclass(frozen=True)
class Scored:
    predictions: list[list[int]]
    tally: Tally


class Scorer:
    """Keeps each slice's tokens and, for as long as the encoder stays frozen, its features."""

    def __init__(self) -> None:
        self.inputs: dict[str, Tensor] = {}
        self.features: dict[str, Remembered] = {}
        self.features_of = ""

    def score(self, learner: Learner, pieces: list[Slice]) -> dict[str, Scored]:
        encoder = learner.model.encoder
        frozen_as = digest(encoder) if learner.model.features_are_fixed else ""
        if frozen_as != self.features_of:
            self.features, self.features_of = {}, frozen_as
        scored = {}
        for piece in pieces:
            if piece.name not in self.inputs:
                self.inputs[piece.name] = inputs_of(encoder, piece.utterances).to(learner.device)
            x = self.inputs[piece.name]
            if frozen_as and piece.name not in self.features:
                self.features[piece.name] = learner.stages.features(encoder, x)
            with remembering(encoder, self.features.get(piece.name)):
                decide = partial(learner.strategy.predict, learner.model)
                ids = predict_all(decide, x, torch.full_like(x[:, 0], piece.task))
            if not all(0 <= label < len(learner.labels) for labels in ids for label in labels):
                raise ClnluError("`predict` gave a label that the strategy has not been shown yet.")
            scored[piece.name] = Scored(ids, tally_slice(learner.setup.kind, piece, learner.labels, ids))
        return scored
