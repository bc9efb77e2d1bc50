"""Writes the `board.toml` for a user's own data."""

import json
import logging
from collections.abc import Mapping, Sequence
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import Any

import tomli_w

from clnlu_bench import registry
from clnlu_bench.boards.board import Board, Row
from clnlu_bench.boards.cells import added_row_name, anchored, split_overrides
from clnlu_bench.boards.setup import section
from clnlu_bench.data.faults import KINDS, Survey
from clnlu_bench.data.parsing import ParsedRow, Unusable
from clnlu_bench.data.readers.in_memory import read_in_memory
from clnlu_bench.data.reading import Data, as_path
from clnlu_bench.data.renames import Timeline
from clnlu_bench.data.words import is_english, is_mostly_chinese
from clnlu_bench.errors import ClnluError
from clnlu_bench.files import file_name, write_text
from clnlu_bench.settings import SECTIONS, EncoderSettings, flatten
from clnlu_bench.streams.own_data import cut_stream, own_rows
from clnlu_bench.streams.own_settings import OwnDataSettings
from clnlu_bench.streams.stream import Stream

log = logging.getLogger(__name__)


def write_own_board(
    data: Data,
    out: str | Path | None = None,
    *,
    stream_by: str,
    test: Data | None = None,
    strategies: Sequence[str] = (),
    seeds: Sequence[int] = (),
    settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> Path:
    """Write `out/board.toml`, which `run` takes, and return its path. Data in memory is saved beside it.

    `options` are the fields of `OwnDataSettings`. `strategies`, `seeds` and `settings` are as for `run`.
    A different board that is already there is kept under a numbered name.
    """
    name = _board_name(data, stream_by)
    out, changes = Path(out or Path("runs", name)), flatten(settings or {})
    sources = {key: source for key, source in (("data", data), ("test", test)) if source is not None}
    files = {key: as_path(source) or _saved(source, out, key) for key, source in sources.items()}
    typed = {
        k.removeprefix("scenario."): changes.pop(k)
        for k in list(changes)
        if k.startswith("scenario.") and k != "scenario.shots"
    }
    scenario = OwnDataSettings.parse({**files, "stream_by": stream_by, **options, **typed}, "scenario.")
    parsed_rows = own_rows(scenario)
    stream = cut_stream(parsed_rows, scenario)

    sample = [each.text for experience in stream.experiences[:100] for each in experience.train[:90]]
    shared, rows = own_settings(stream.kind, sample, strategies, changes)
    description = (
        f"{stream.problem.title.capitalize()}, from {scenario.data.resolve().name}, "
        f"in {len(stream.experiences)} experiences by {scenario.stream_by}"
    )
    board = {
        "name": name,
        "description": description,
        "scenarios": [registry.about()["own_data"]["scenario"]],
        "seeds": list(seeds or Board.model_fields["seeds"].default),
        "settings": _nested(_scenario_values(scenario, stream, out) | shared),
        "rows": {name: _row_table(row) for name, row in rows.items()},
    }
    _warn(parsed_rows, stream, scenario)
    return _write_beside_earlier(out / "board.toml", tomli_w.dumps(board))


def own_settings(
    problem: str, texts: Sequence[str], strategies: Sequence[str], changes: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Row]]:
    """The settings and rows for a user's data, of which `texts` are a sample."""
    about = registry.about()["own_data"][problem]
    model = Board.load(about["board"])
    shared, rows = _training_values(model, texts, changes), _rows(model, strategies or about["rows"])
    _apply(changes, shared, rows, model)
    return shared, rows


def _board_name(data: Data, stream_by: str) -> str:
    stem = path.resolve().stem if (path := as_path(data)) else "data"
    return file_name(f"{stem}-by-{stream_by}".lower())


def _saved(data: Data, out: Path, name: str) -> Path:
    """The file is named after its content, so it never replaces that of an earlier board."""
    lines = "".join(json.dumps(row, default=str) + "\n" for _, row in read_in_memory(data))
    path = out / f"{name}-{sha256(lines.encode()).hexdigest()[:8]}.jsonl"
    write_text(path, lines)
    return path


def _scenario_values(scenario: OwnDataSettings, stream: Stream, out: Path) -> dict[str, Any]:
    """What the user said, and what was chosen for them. Files inside `out` can move with it."""
    values = scenario.model_dump(exclude_defaults=True)
    values |= {"base": stream.base, "learn": stream.problem.learned}
    if not stream.problem.per_word:
        values["task_known"] = stream.problem.task_known
    for key, value in values.items():
        if isinstance(value, Path):
            path, folder = value.resolve(), out.resolve()
            values[key] = (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()
    return {f"scenario.{key}": value for key, value in values.items()}


def _training_values(model: Board, sample: Sequence[str], changes: Mapping[str, Any]) -> dict[str, Any]:
    values = {key: value for key, value in model.settings.items() if not key.startswith(("scenario.", "run."))}
    language = "chinese" if is_mostly_chinese(" ".join(sample)) else "" if is_english(sample) else "multilingual"
    key = "encoder.vectors" if EncoderSettings.parse(section(values, "encoder")).reads_words else "encoder.name"
    if language and not {key, "encoder.name"} & changes.keys():
        values[key] = Board.load(registry.about()["own_data"][f"{language}_board"]).settings["encoder.name"]
        log.info("The text is not English, so %s is %s. --set changes that.", key, values[key].partition("@")[0])
    return values


def _rows(model: Board, picks: Sequence[str]) -> dict[str, Row]:
    """A pick is a row of the model board, or a strategy's name, file or import path."""
    rows: dict[str, Row] = {}
    for pick in dict.fromkeys(picks):
        if pick in model.rows:
            name, row = pick, model.rows[pick].model_copy(deep=True)
        else:
            strategy = Path(pick).absolute().as_posix() if pick.endswith(".py") else pick
            name, row = added_row_name(pick, model), Row(strategy=strategy)
        if rows.setdefault(name, row) is not row:
            raise ClnluError(f"{pick} would be a second row named {name!r}: rename it.")
    return rows


def _apply(changes: Mapping[str, Any], shared: dict[str, Any], rows: dict[str, Row], model: Board) -> None:
    """Write `--set` into the board so that it has the same effect: for all rows first, then for one."""
    as_text = {k: v.expanduser().absolute().as_posix() if isinstance(v, Path) else v for k, v in changes.items()}
    for_all, for_row = split_overrides(as_text, model, rows)
    shared |= anchored(for_all, Path())
    for name, row in rows.items():
        for key in for_all:
            if not key.startswith("encoder."):
                row.settings.pop(key, None)
        row.settings.update(anchored(for_row[name], Path()))


def _nested(values: Mapping[str, Any]) -> dict[str, Any]:
    tables: dict[str, Any] = {}
    for key, value in values.items():
        prefix, _, name = key.rpartition(".")
        if prefix in SECTIONS:
            tables.setdefault(prefix, {})[name] = value
        else:
            tables[key] = value
    return tables


def _row_table(row: Row) -> dict[str, Any]:
    return row.model_copy(update={"settings": _nested(row.settings)}).model_dump(exclude_defaults=True)


def _warn(parsed_rows: Sequence[ParsedRow | Unusable], stream: Stream, scenario: OwnDataSettings) -> None:
    used = len(stream.unsliced_test) + sum(len(data) for each in stream.experiences for _, data in each.splits())
    if used < len(parsed_rows):
        log.warning("Left out %d unusable rows of %s.", len(parsed_rows) - used, scenario.data)
    if stream.unsliced_test:
        log.warning(
            "%d test utterances belong to no experience. They count in the headline, but not in forgetting.",
            len(stream.unsliced_test),
        )
    timeline = Timeline()
    for step, experience in enumerate(() if stream.shuffled else stream.experiences):
        for utterance in (each for _, data in experience.splits() for each in data):
            timeline.add(step, utterance)
    for _, message in timeline.renames():
        log.warning("%s.", message)
    counts = Survey(parsed_rows).summary()["problem_counts"]
    counts.pop("renamed_label", None)  # the stream's own order tells that better
    if counts:
        found = "; ".join(f"{KINDS[kind]}: {number:,}" for kind, number in counts.items())
        log.warning("`clnlu inspect` lists these problems by file and line. %s.", found.capitalize())


def _write_beside_earlier(path: Path, content: str) -> Path:
    if path.exists() and path.read_bytes() != content.encode():
        kept = next(each for n in count(1) if not (each := path.with_name(f"board.{n}.toml")).exists())
        path.rename(kept)
        log.warning("%s held another board, which is now %s.", path, kept.name)
    write_text(path, content)
    return path
