"""Scores slices again and again, without encoding them more often than it must."""

from typing import NamedTuple

from clnlu_bench.models.encoder import Remembered
from clnlu_bench.models.numerics import precision
from clnlu_bench.models.tokens import Tokens
from clnlu_bench.problems.tally import Tally
from clnlu_bench.streams.stream import Slice
from clnlu_bench.training.continual_model import ContinualModel
from clnlu_bench.training.footprint import digest
from clnlu_bench.training.prediction import Predicted
from clnlu_bench.training.stages import remembering


class Scored(NamedTuple):
    predictions: list[list[int]]
    confidences: list[float]
    tally: Tally


class Scorer:
    """Keeps the tokens of each list of utterances and, for as long as the encoder stays frozen, their features."""

    def __init__(self) -> None:
        self.inputs: dict[int, Tokens] = {}
        self.features: dict[int, Remembered] = {}
        self.features_of = ""

    def score(self, model: ContinualModel, pieces: list[Slice]) -> dict[str, Scored]:
        network, problem = model.learner.model, model.problem
        frozen_as = digest(network.encoder) if network.features_are_fixed else ""
        if frozen_as != self.features_of:
            self.features, self.features_of = {}, frozen_as
        # Slices that differ only in their slot types hold one list.
        distinct = {(id(piece.utterances), piece.task): piece for piece in pieces}
        predicted, scored = {key: self._predict(model, piece) for key, piece in distinct.items()}, {}
        for piece in pieces:
            numbered, confidences = predicted[id(piece.utterances), piece.task]
            tally = problem.tally(piece.utterances, problem.frames(numbered, model.labels), piece.slot_types)
            scored[piece.name] = Scored(numbered, confidences, tally)
        return scored

    def _predict(self, model: ContinualModel, piece: Slice) -> Predicted:
        learner, key = model.learner, id(piece.utterances)
        if key not in self.inputs:
            self.inputs[key] = model.tokenize(piece.utterances).to(learner.device)
        if self.features_of and key not in self.features:
            with precision(model.manifest.precision):
                self.features[key] = learner.stages.features(learner.model.encoder, self.inputs[key])
        with remembering(learner.model.encoder, self.features.get(key)):
            return model.decide(self.inputs[key], piece.task)
