"""A pandas DataFrame, a Hugging Face Dataset or DatasetDict, or a list of dicts, told by their shape."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from clnlu_bench.data.columns import split_in
from clnlu_bench.data.rows import Place, RawRow
from clnlu_bench.errors import ClnluError


def read_in_memory(data: Any) -> Iterator[RawRow]:
    """Rows hold plain Python values only, so they can be saved as JSON."""
    parts = data.items() if isinstance(data, Mapping) else [(None, data)]
    for name, part in parts:
        file = type(data).__name__ + (f"[{name}]" if name else "")
        split = {"split": split_in(str(name))} if name else {}
        features = getattr(part, "features", None)
        features = features if isinstance(features, Mapping) else {}
        yield from ((place, {**split, **row}) for place, row in named_rows(file, _records(part), features))


def named_rows(file: str, records: Iterable[Any], features: Mapping[str, Any]) -> Iterator[RawRow]:
    for number, record in enumerate(records, start=1):
        if not isinstance(record, Mapping):
            raise ClnluError(f"{Place(file, number)}: {record!r:.80} is not a row with named columns.")
        row = {str(column): _plain(value, features.get(column)) for column, value in record.items()}
        if any(value not in (None, "") for value in row.values()):
            yield Place(file, number), row


def _records(data: Any) -> Iterable[Any]:
    if not hasattr(data, "itertuples"):
        return data if isinstance(data, Iterable) else [data]
    if any(name and name not in data.columns for name in data.index.names):  # a named index is a column
        data = data.reset_index()
    rows = data.astype(object).where(data.notna(), None).itertuples(index=False, name=None)
    columns = list(data.columns)
    return (dict(zip(columns, row, strict=True)) for row in rows)


def _plain(value: Any, feature: Any) -> Any:
    """`feature` is a Dataset's description of the column, which holds the names of numbered classes."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        inner = feature[0] if isinstance(feature, list) else getattr(feature, "feature", None)
        return [_plain(each, inner) for each in value]
    if isinstance(value, int) and hasattr(feature, "names"):
        return feature.names[value] if 0 <= value < len(feature.names) else None
    return value.decode(errors="replace") if isinstance(value, bytes) else value
