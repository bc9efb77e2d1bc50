"""A folder of line-aligned files: `seq.in` (words), `label` (intents) and `seq.out` (tags)."""

from collections.abc import Iterator
from pathlib import Path

from clnlu_bench.data import limits
from clnlu_bench.data.encodings import read_lines
from clnlu_bench.data.options import ReadOptions
from clnlu_bench.data.rows import Place, RawRow
from clnlu_bench.errors import ClnluError

SEQ_FILES = {"text": "seq.in", "intent": "label", "tags": "seq.out"}


def read_seq_folder(folder: Path, options: ReadOptions) -> Iterator[RawRow]:
    """A file named as the `stream_by` column is read along with the others."""
    names = SEQ_FILES | ({options.stream_by: options.stream_by} if options.stream_by else {})
    paths = {column: folder / name for column, name in names.items() if (folder / name).is_file()}
    if "text" not in paths or not paths.keys() & {"intent", "tags"}:
        raise ClnluError(f"{folder} needs a file seq.in and, beside it, label or seq.out.")
    columns = {column: _lines(path, options) for column, path in paths.items()}
    file, count = str(paths["text"]), len(columns["text"])
    for column, lines in columns.items():
        if len(lines) != count:
            raise ClnluError(f"{file} has {count} lines, but {paths[column]} has {len(lines)}.")
    for number, cells in enumerate(zip(*columns.values(), strict=True), start=1):
        if any(cells):
            yield Place(file, number), dict(zip(columns, cells, strict=True))


def _lines(path: Path, options: ReadOptions) -> list[str]:
    limits.check_file_size(path, path.stat().st_size)
    lines = [line.strip() for line in read_lines(path, options.encoding)]
    while lines and not lines[-1]:
        lines.pop()
    return lines
