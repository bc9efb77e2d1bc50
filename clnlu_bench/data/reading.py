"""Reads labelled utterances from a file, a folder or a data set in memory."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

from clnlu_bench.data import limits
from clnlu_bench.data.columns import split_in
from clnlu_bench.data.entries import Entry, Unusable, entries_of, within_limits
from clnlu_bench.data.options import ReadOptions
from clnlu_bench.data.readers.conll import read_conll
from clnlu_bench.data.readers.delimited import read_delimited
from clnlu_bench.data.readers.in_memory import read_in_memory
from clnlu_bench.data.readers.json_files import read_json
from clnlu_bench.data.readers.rasa import read_rasa
from clnlu_bench.data.readers.seq_folder import SEQ_FILES, read_seq_folder
from clnlu_bench.data.readers.workbook import read_workbook
from clnlu_bench.data.rows import Row
from clnlu_bench.data.utterance import Utterance
from clnlu_bench.errors import ClnluError

# A path; or a pandas DataFrame, a Hugging Face Dataset or DatasetDict, or a list of dicts.
Data: TypeAlias = str | os.PathLike[str] | Iterable[Any]

# A file with any other suffix is taken for a table or, failing that, for CoNLL columns.
READERS: dict[str, Callable[[Path, ReadOptions], Iterator[Row]]] = {
    **dict.fromkeys((".csv", ".tsv"), read_delimited),
    **dict.fromkeys((".xlsx", ".xlsm"), read_workbook),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), read_json),
    **dict.fromkeys((".yml", ".yaml"), read_rasa),
    **dict.fromkeys((".conll", ".iob", ".bio", ".bioes", ".bmes"), read_conll),
}
_UNREAD_SUFFIXES = (".xls", ".ods", ".numbers", ".parquet", ".arrow", ".pkl", ".zip", ".gz")


def read_utterances(source: Data, **options: Any) -> list[Utterance]:
    """All the utterances of a source, in its order. `options` are the fields of `ReadOptions`.

    A row that is no labelled utterance is an error.
    """
    return [entry.utterance for entry in usable(read_entries(source, ReadOptions.parse(options)))]


def read_entries(source: Data, options: ReadOptions, test: Data | None = None) -> Iterator[Entry | Unusable]:
    """One entry for every row. All those of `test` are test data, whatever they say."""

    def both() -> Iterator[Entry | Unusable]:
        yield from _entries(source, options)
        for entry in () if test is None else _entries(test, options):
            yield entry._replace(split="test") if isinstance(entry, Entry) else entry

    return within_limits(both())


def usable(entries: Iterable[Entry | Unusable], advice: str = "") -> Iterator[Entry]:
    for entry in entries:
        if isinstance(entry, Unusable):
            raise ClnluError(f"{entry.place}: {entry.reason}. {advice}".strip())
        yield entry


def as_path(source: Data) -> Path | None:
    return Path(source).expanduser() if isinstance(source, str | os.PathLike) else None


def _entries(source: Data, options: ReadOptions) -> Iterator[Entry | Unusable]:
    path, entry = as_path(source), None
    for rows, split in _parts(path, options, None) if path else [(read_in_memory(source), None)]:
        for entry in entries_of(rows, options, split):
            yield entry
    if entry is None:
        raise ClnluError(f"{path or 'The data'} holds no utterances.")


def _parts(path: Path, options: ReadOptions, split: str | None) -> Iterator[tuple[Iterator[Row], str | None]]:
    """The rows of each file, with the split that its name gives it within a folder."""
    if not path.exists():
        raise ClnluError(f"{path} does not exist.")
    if path.name in SEQ_FILES.values() or (path / SEQ_FILES["text"]).is_file():
        yield read_seq_folder(path if path.is_dir() else path.parent, options), split
    elif path.is_dir():
        for child in filter(_holds_data, sorted(path.iterdir())):
            yield from _parts(child, options, split_in(child.name) or split)
    elif not path.is_file() or path.suffix.lower() in _UNREAD_SUFFIXES:
        raise ClnluError(f"Cannot read {path}. Save it as a file of one of these kinds: {', '.join(READERS)}.")
    else:
        limits.check_file_size(path, path.stat().st_size)
        yield READERS.get(path.suffix.lower(), read_delimited)(path, options), split


def _holds_data(path: Path) -> bool:
    if path.name.startswith((".", "~$")):  # Excel keeps `~$` files beside open workbooks
        return False
    if path.is_dir():
        return not (path / "board.toml").exists()  # a run's own output
    return path.suffix.lower() in READERS or (path.suffix.lower() == ".txt" and bool(split_in(path.name)))
