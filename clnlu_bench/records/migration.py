"""Brings records and failures of format 1 to format 2, as they are read."""

from typing import Any

from clnlu_bench.records.schema import Record, SliceResult, Step


def migrated(fields: dict[str, Any]) -> Record | dict[str, Any]:
    """Format 1 was one file, in which each step held the scores of its slices."""
    fields = fields | {"format_version": 2}
    if "steps" not in fields:
        return fields
    columns: dict[str, dict[int, Any]] = {piece["name"]: {} for piece in fields["slices"]}
    for step in fields["steps"]:
        for name, scores in step.pop("slices").items():
            columns[name][step["step"]] = scores
    fields["slices"] = [SliceResult(**piece, scores=columns[piece["name"]]) for piece in fields["slices"]]
    fields["steps"] = [Step.model_validate(step) for step in fields["steps"]]
    code = {"strategy": fields["versions"].pop("strategy code", "")}
    return Record.of(problem=fields.pop("kind"), code=code, **fields)
