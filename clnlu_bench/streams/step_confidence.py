"""What a step's confidences are worth, as a run records it and `verify` checks it."""

from collections.abc import Iterable, Sequence

from clnlu_bench.problems.confidence import auroc, calibration_error
from clnlu_bench.problems.frame import Frame
from clnlu_bench.streams.stream import Slice, Stream


def confidence_figures(
    stream: Stream,
    step: int,
    taught: Iterable[str],
    predicted: Sequence[tuple[Slice, Sequence[Frame]]],
    out_of_scope: Sequence[float],
) -> dict[str, float]:
    """With no confidences in requests that are `out_of_scope`, the intents that are yet to arrive stand in."""
    if any(piece.slot_types is not None for piece, _ in predicted):  # a confidence covers the tags of all types
        return {}
    problem, labels = stream.problem, set(taught)
    has_intent = "intent" in problem.targets
    judged, known, to_come = [], [], []
    for piece, frames in predicted:
        for gold, frame in zip(piece.utterances, frames, strict=True):
            is_taught = has_intent and problem.labels(gold)[0] in labels
            if stream.counts(piece, step):
                judged.append(
                    (frame.confidence, frame.intent == gold.intent if has_intent else frame.tags == gold.tags)
                )
                known += [frame.confidence] * is_taught
            elif has_intent and not is_taught:
                to_come.append(frame.confidence)
    figures = {"calibration_error": calibration_error(judged)} if judged else {}
    if known and (unknown := out_of_scope or to_come):
        figures["oos_auroc"] = auroc(known, unknown)
    return figures
