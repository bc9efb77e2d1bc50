"""A user's labelled file, read for one model."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from clnlu_bench.data.parsing import ParsedRow
from clnlu_bench.data.reading import Data, as_path, read_parsed_rows
from clnlu_bench.data.relabelling import Relabelling
from clnlu_bench.data.utterance import Utterance
from clnlu_bench.errors import ClnluError, each_or_error
from clnlu_bench.problems.problem import Problem, problem_named
from clnlu_bench.streams.own_data import fitting, problem_of, relabelled
from clnlu_bench.streams.own_settings import OwnDataSettings
from clnlu_bench.streams.splits import grouped
from clnlu_bench.training.continual_model import ContinualModel

TASK_COLUMN = "task"

log = logging.getLogger(__name__)


def labelled_rows(
    data: Data, options: Mapping[str, Any], problem: Problem | None = None
) -> tuple[list[ParsedRow], Problem]:
    """The rows, with their task as their group. With no `problem`, it is chosen as for `run`."""
    given = {key: value for key, value in options.items() if key not in ("task_column", "task_unknown")}
    given |= {"data": as_path(data) or Path("The data"), "stream_by": options.get("task_column") or TASK_COLUMN}
    if problem:
        given["learn"] = problem.learned
    settings = OwnDataSettings.parse(given)
    try:
        rows = list(read_parsed_rows(data, settings))
        parsed = [row for row in rows if isinstance(row, ParsedRow)]
        wanted = settings.model_copy(update={"task_known": bool(options.get("task_column")) or None})
        # A model's later data may well have no slot in it, as long as it says so.
        if not (problem and problem.per_word and any(row.utterance.tags for row in parsed)):
            found = problem_of(parsed, wanted)
    except ClnluError as error:
        raise ClnluError(f"{error} The model is for {problem.title}." if problem else str(error)) from error
    has_tasks = not options.get("task_unknown") and any(row.group is not None for row in parsed)
    if not has_tasks and (options.get("task_column") or (problem and problem.task_known)):
        raise ClnluError(f"{settings.data} has no column {settings.stream_by!r} of tasks. Name it with --task-column.")
    problem = problem or problem_named("classes" if found == "tasks" and not has_tasks else found)
    if not problem.task_known:
        rows = [row._replace(group=TASK_COLUMN) if isinstance(row, ParsedRow) else row for row in rows]
    kept = fitting(rows, problem, settings)
    if left_out := len(rows) - len(kept):
        log.warning("Left out %d unusable rows of %s.", left_out, settings.data)
    return kept, problem


def readable(model: ContinualModel, rows: Sequence[ParsedRow], skip: bool) -> list[ParsedRow]:
    """Those that its encoder takes."""
    kept, read = [], each_or_error(lambda part: model.tokenize(part).texts, [row.utterance for row in rows])
    for row, found in zip(rows, read, strict=True):
        if not isinstance(found, ClnluError):
            kept.append(row)
        elif skip:
            log.warning("Left out %s: %s", row.place, found)
        else:
            raise ClnluError(f"{row.place}: {found} Mend the row, or pass --skip-unusable.") from found
    return kept


def up_to_date(rows: Sequence[ParsedRow], relabelling: Relabelling) -> list[ParsedRow]:
    kept = list(relabelled(rows, relabelling))
    if retired := len(rows) - len(kept):
        log.info("Left out %d utterances of retired intents.", retired)
    return kept


def by_task(rows: Iterable[ParsedRow]) -> dict[str, list[Utterance]]:
    return {task: [row.utterance for row in own] for task, own in grouped(rows, lambda row: row.group or "").items()}
