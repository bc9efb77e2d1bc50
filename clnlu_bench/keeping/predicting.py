"""`predict`: intents, slots and confidences for texts, a batch at a time."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from clnlu_bench.data import limits
from clnlu_bench.data.rows import tidy
from clnlu_bench.data.texts import Request
from clnlu_bench.errors import ClnluError, each_or_error, unknown
from clnlu_bench.problems.frame import Frame
from clnlu_bench.streams.splits import grouped
from clnlu_bench.training.continual_model import ContinualModel

BATCH = 2048


def opened(model: str | Path | ContinualModel, strategy: str | None, device: str) -> ContinualModel:
    return model if isinstance(model, ContinualModel) else ContinualModel.load(model, strategy=strategy, device=device)


def predict(
    model: str | Path | ContinualModel,
    texts: Iterable[str | Request],
    *,
    task: str | None = None,
    threshold: float | None = None,
    strategy: str | None = None,
    device: str = "auto",
) -> Iterator[dict[str, Any]]:
    """For each text its `text`, `intent`, `confidence` and `slots`, and an `error` if it could not be predicted.

    The intent is None under the `threshold`, which by default is the model's own.
    """
    if isinstance(texts, str):
        raise ClnluError("Give a list of texts, not one text.")
    if threshold is not None and not 0 <= threshold <= 1:
        raise ClnluError("The threshold must lie between 0 and 1.")
    loaded = opened(model, strategy, device)
    if task is not None and task not in loaded.tasks:
        raise unknown("task", task, loaded.tasks)
    requests = (each if isinstance(each, Request) else _request(each) for each in texts)
    batches = iter(lambda: list(islice(requests, BATCH)), [])
    least = loaded.manifest.threshold if threshold is None else threshold
    return (
        _line(loaded, *pair, least)
        for batch in batches
        for pair in zip(batch, framed(loaded, batch, task), strict=True)
    )


def _request(text: object) -> Request:
    return Request(text) if isinstance(text, str) else Request("", fault=f"{text!r:.60} is not a text")


def framed(model: ContinualModel, requests: Sequence[Request], task: str | None) -> list[Frame | str]:
    """A frame for each request, or why it has none."""
    found: list[Frame | str] = [each.fault or Frame(confidence=0) for each in requests]
    inputs: dict[int, str | list[str]] = {}
    for place, request in enumerate(requests):
        if len(request.text) > limits.CHARACTERS:
            found[place] = str(limits.over_limit("The text", limits.CHARACTERS, "characters"))
        elif text := tidy(request.text):
            inputs[place] = (
                [tidy(word) or "?" for word in model.words(request.text)] if model.problem.per_word else text
            )
    for own, places in grouped(inputs, lambda place: task or requests[place].task).items():
        if model.problem.task_known and own is None:
            raise ClnluError("This model must be told each text's task: give --task, or a file with a task column.")
        frames = each_or_error(partial(model.frames, task=own), [inputs[place] for place in places])
        for place, frame in zip(places, frames, strict=True):
            found[place] = frame if isinstance(frame, Frame) else str(frame)
    return found


def _line(model: ContinualModel, request: Request, frame: Frame | str, threshold: float) -> dict[str, Any]:
    text = request.text
    if isinstance(frame, str):
        return {"text": text, "intent": None, "confidence": 0.0, "slots": [], "error": frame}
    bounds = [(0, 0)]
    for word in model.words(text) if frame.tags else ():
        start = text.index(word, bounds[-1][1])
        bounds.append((start, start + len(word)))
    places = [(bounds[span.start + 1][0], bounds[span.end][1], span.label) for span in frame.spans]
    slots = [{"start": start, "end": end, "label": label, "value": text[start:end]} for start, end, label in places]
    intent = frame.intent if frame.confidence >= threshold else None
    return {"text": text, "intent": intent, "confidence": float(frame.confidence), "slots": slots}
