"""Reads labelled utterances from a file, a folder or a data set in memory."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

from clnlu_bench.data import limits
from clnlu_bench.data.columns import split_in
from clnlu_bench.data.folders import members
from clnlu_bench.data.options import ReadOptions
from clnlu_bench.data.parsing import ParsedRow, Unusable, parse_rows, within_limits
from clnlu_bench.data.readers.arrow import read_arrow
from clnlu_bench.data.readers.conll import read_conll
from clnlu_bench.data.readers.delimited import read_delimited
from clnlu_bench.data.readers.in_memory import read_in_memory
from clnlu_bench.data.readers.json_files import read_json
from clnlu_bench.data.readers.rasa import read_rasa
from clnlu_bench.data.readers.rasa_markdown import read_rasa_markdown
from clnlu_bench.data.readers.seq_folder import SEQ_FILES, read_seq_folder
from clnlu_bench.data.readers.workbook import read_workbook
from clnlu_bench.data.rows import NoUtterances, RawRow
from clnlu_bench.data.utterance import Utterance
from clnlu_bench.errors import ClnluError

# A path; or a pandas DataFrame, a Hugging Face Dataset or DatasetDict, or a list of dicts.
Data: TypeAlias = str | os.PathLike[str] | Iterable[Any]

# A file with any other suffix is taken for a table or, failing that, for CoNLL columns.
READERS: dict[str, Callable[[Path, ReadOptions], Iterator[RawRow]]] = {
    **dict.fromkeys((".csv", ".tsv"), read_delimited),
    **dict.fromkeys((".xlsx", ".xlsm"), read_workbook),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), read_json),
    **dict.fromkeys((".yml", ".yaml"), read_rasa),
    ".md": read_rasa_markdown,
    **dict.fromkeys((".parquet", ".arrow"), read_arrow),
    **dict.fromkeys((".conll", ".iob", ".bio", ".bioes", ".bmes"), read_conll),
}
_UNREAD_SUFFIXES = (".xls", ".ods", ".numbers", ".pkl", ".xml", ".spacy", ".lu")
_ARCHIVES = (".zip", ".gz", ".tgz", ".tar", ".bz2", ".xz", ".7z")
_MOST_NAMED = 50

log = logging.getLogger(__name__)


def read_utterances(source: Data, **options: Any) -> list[Utterance]:
    """All the utterances of a source, in its order. `options` are the fields of `ReadOptions`.

    A row that is no labelled utterance is an error.
    """
    return [parsed.utterance for parsed in usable(read_parsed_rows(source, ReadOptions.parse(options)))]


def read_parsed_rows(source: Data, options: ReadOptions, test: Data | None = None) -> Iterator[ParsedRow | Unusable]:
    """One for every row. All those of `test` are test data, whatever they say."""

    def both() -> Iterator[ParsedRow | Unusable]:
        yield from _source_rows(source, options)
        for parsed in () if test is None else _source_rows(test, options):
            yield parsed._replace(split="test") if isinstance(parsed, ParsedRow) else parsed

    return within_limits(both())


def usable(parsed_rows: Iterable[ParsedRow | Unusable], advice: str = "") -> Iterator[ParsedRow]:
    for parsed in parsed_rows:
        if isinstance(parsed, Unusable):
            raise ClnluError(f"{parsed.place}: {parsed.reason}. {advice}".strip())
        yield parsed


def as_path(source: Data) -> Path | None:
    return Path(source).expanduser() if isinstance(source, str | os.PathLike) else None


def _source_rows(source: Data, options: ReadOptions) -> Iterator[ParsedRow | Unusable]:
    if (path := as_path(source)) is None:
        parsed_rows = parse_rows(read_in_memory(source), options, None)
    else:
        parsed_rows = _folder_rows(path, options) if path.is_dir() else _file_rows(path, options, None)
    first, is_any_usable = None, False
    for parsed in parsed_rows:
        first, is_any_usable = first or parsed, is_any_usable or isinstance(parsed, ParsedRow)
        yield parsed
    if not is_any_usable:
        cause = f" {first.place}: {first.reason}." if isinstance(first, Unusable) else ""
        raise ClnluError(f"{path or 'The data'} holds no {'usable ' * bool(cause)}utterances.{cause}")


def _folder_rows(folder: Path, options: ReadOptions) -> Iterator[ParsedRow | Unusable]:
    left_out = []
    for path, split, is_read in members(folder, READERS):
        parsed = None
        try:
            for parsed in _file_rows(path, options, split) if is_read else ():
                yield parsed
        except NoUtterances:
            if split and split_in(path.stem):  # its name says that it should
                raise
        if parsed is None:
            left_out.append(path.relative_to(folder).as_posix())
    if left_out:
        more = f" and {len(left_out) - _MOST_NAMED} more" if len(left_out) > _MOST_NAMED else ""
        log.warning("Left out of %s: %s%s.", folder, ", ".join(left_out[:_MOST_NAMED]), more)


def _file_rows(path: Path, options: ReadOptions, split: str | None) -> Iterator[ParsedRow | Unusable]:
    if not path.exists():
        raise ClnluError(f"{path} does not exist.")
    if path.is_dir() or path.name in SEQ_FILES.values():
        return parse_rows(read_seq_folder(path if path.is_dir() else path.parent, options), options, split)
    if path.suffix.lower() in _ARCHIVES:
        raise ClnluError(f"{path} is an archive. Unpack it, and name the file or folder that was in it.")
    if not path.is_file() or path.suffix.lower() in _UNREAD_SUFFIXES:
        raise ClnluError(f"Cannot read {path}. Save it as a file of one of these kinds: {', '.join(READERS)}.")
    limits.check_file_size(path, path.stat().st_size)
    return parse_rows(READERS.get(path.suffix.lower(), read_delimited)(path, options), options, split)
