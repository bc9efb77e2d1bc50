"""Parquet and Arrow files, with the names that Hugging Face keeps in them for numbered labels."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from clnlu_bench.data import limits
from clnlu_bench.data.options import ReadOptions
from clnlu_bench.data.readers.in_memory import named_rows
from clnlu_bench.data.rows import RawRow
from clnlu_bench.errors import ClnluError


def read_arrow(path: Path, options: ReadOptions) -> Iterator[RawRow]:
    import pyarrow

    try:
        schema, batches = _opened(path)
        described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"), object_hook=_with_attributes)
        features = getattr(getattr(described, "info", None), "features", SimpleNamespace())
        yield from named_rows(str(path), (row for batch in batches for row in batch.to_pylist()), vars(features))
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise ClnluError(f"{path} is damaged, or is not a {path.suffix} file: {error}") from error


def _with_attributes(fields: dict[str, Any]) -> SimpleNamespace:
    return SimpleNamespace(**fields)


def _opened(path: Path) -> tuple[Any, Iterable[Any]]:
    import pyarrow.ipc
    import pyarrow.parquet

    if path.suffix.lower() == ".arrow":
        stream = pyarrow.ipc.open_stream(path)
        return stream.schema, stream
    file = pyarrow.parquet.ParquetFile(path)
    limits.check_file_size(path, sum(file.metadata.row_group(i).total_byte_size for i in range(file.num_row_groups)))
    if file.metadata.num_rows > limits.UTTERANCES:
        raise limits.over_limit(path, limits.UTTERANCES, "utterances")
    return file.schema_arrow, file.iter_batches(1024)
