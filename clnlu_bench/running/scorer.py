"""Scores slices again and again, without encoding them more often than it must."""

from typing import NamedTuple

from clnlu_bench.models.encoder import Remembered
from clnlu_bench.models.numerics import precision
from clnlu_bench.models.tokens import Tokens
from clnlu_bench.problems.tally import Tally
from clnlu_bench.streams.stream import Slice
from clnlu_bench.training.continual_model import ContinualModel
from clnlu_bench.training.footprint import digest
from clnlu_bench.training.stages import remembering


class Scored(NamedTuple):
    predictions: list[list[int]]
    tally: Tally


class Scorer:
    """Keeps each slice's tokens and, for as long as the encoder stays frozen, its features."""

    def __init__(self) -> None:
        self.inputs: dict[str, Tokens] = {}
        self.features: dict[str, Remembered] = {}
        self.features_of = ""

    def score(self, model: ContinualModel, pieces: list[Slice]) -> dict[str, Scored]:
        learner, problem, encoder = model.learner, model.problem, model.learner.model.encoder
        frozen_as = digest(encoder) if learner.model.features_are_fixed else ""
        if frozen_as != self.features_of:
            self.features, self.features_of = {}, frozen_as
        scored = {}
        for piece in pieces:
            if piece.name not in self.inputs:
                self.inputs[piece.name] = model.tokenize(piece.utterances).to(learner.device)
            x = self.inputs[piece.name]
            if frozen_as and piece.name not in self.features:
                with precision(model.manifest.precision):
                    self.features[piece.name] = learner.stages.features(encoder, x)
            with remembering(encoder, self.features.get(piece.name)):
                numbered = model.decide(x, piece.task)
            scored[piece.name] = Scored(
                numbered, problem.tally(piece.utterances, problem.frames(numbered, model.labels))
            )
        return scored
