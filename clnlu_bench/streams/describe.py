"""Shows what a scenario holds: a summary, or every utterance."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from clnlu_bench.files import atomic_file
from clnlu_bench.problems.problem import Problem
from clnlu_bench.streams.scenario import find_scenario
from clnlu_bench.streams.stream import UNSLICED, Experience


def describe(scenario: str, settings: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The fingerprint, and each experience's sizes and trained labels, in seed 0's order.

    `settings` are keyed as on the command line: `{"scenario.tasks": 12}`.
    """
    stream = find_scenario(scenario).stream(settings or {})
    return {
        "fingerprint": stream.fingerprint,
        "kind": stream.kind,
        "base": stream.base,
        "experiences": [_summary(experience, stream.problem) for experience in stream.experiences],
        "unsliced_test": len(stream.unsliced_test),
    }


def export(scenario: str, out: str | Path, settings: Mapping[str, Any] | None = None) -> Path:
    """Write one JSON line for each utterance, without the fields that it lacks."""
    stream = find_scenario(scenario).stream(settings or {})
    parts = [(each.name, split, data) for each in stream.experiences for split, data in each.splits()]
    with atomic_file(Path(out)) as file:
        for experience, split, utterances in [*parts, (UNSLICED, "test", stream.unsliced_test)]:
            for utterance in utterances:
                known = {key: value for key, value in asdict(utterance).items() if value is not None}
                line = json.dumps({"experience": experience, "split": split, **known}, ensure_ascii=False)
                file.write(f"{line}\n".encode())
    return Path(out)


def _summary(experience: Experience, problem: Problem) -> dict[str, Any]:
    labels = {label for utterance in experience.marked(experience.train) for label in problem.labels(utterance)}
    sizes = {split: len(data) for split, data in experience.splits()}
    return {"name": experience.name, **sizes, "labels": sorted(labels)}
