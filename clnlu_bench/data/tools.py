"""Brings the rows that labelling tools and public data sets write to the usual columns."""

import json
import re
from collections.abc import Mapping
from typing import Any

from clnlu_bench.data.options import ReadOptions
from clnlu_bench.data.rows import NotAnExample, UnusableRow
from clnlu_bench.data.spans import join_chunks, tag_spans

Fields = Mapping[str, Any]

# MASSIVE's and SLURP's columns of text with `[slot : words]` in it.
INLINE_COLUMNS = ("annot_utt", "sentence_annotation")
_INLINE = re.compile(r"\[([^\[\]:]+?) : ([^\[\]]+)\]")
_SIGNS = frozenset(("answer", "data", "dataset", *INLINE_COLUMNS))


def in_usual_columns(row: Fields, options: ReadOptions) -> Fields:
    if _SIGNS.isdisjoint(row):
        return row
    if is_label_studio_task(row):
        return _label_studio(row)
    if row.get("answer") in ("accept", "reject", "ignore"):
        return _prodigy(row)
    if row.get("dataset") in ("Train", "Test"):  # Azure CLU
        return {"split": row["dataset"], **row}
    if isinstance(row.get("data"), str) and row.keys() >= {"id", "label"} and "text" not in row:  # doccano 1.3 to 1.5
        return {"text": row["data"], **row}
    inline = next((name for name in INLINE_COLUMNS if isinstance(row.get(name), str)), None)
    return _inline(row, inline, options) if inline and options.slots_column in (None, inline) else row


def _inline(row: Fields, column: str, options: ReadOptions) -> Fields:
    """The text stays as its own column has it, since the markup adds spaces to Chinese."""
    rest = {name: value for name, value in row.items() if name not in ("tokens", "entities")}
    if options.learn == "intents":
        return rest
    pieces = _INLINE.split(row[column])
    chunks = [(piece, pieces[i - 1] if i % 3 else None) for i, piece in enumerate(pieces) if i % 3 != 1]
    tokens, tags, _ = tag_spans(*join_chunks(chunks).values())
    return rest | {"tokens": list(tokens), options.slots_column or "tags": list(tags)}


def _prodigy(row: Fields) -> Fields:
    if row["answer"] != "accept":
        raise NotAnExample(f"with the answer {row['answer']!r}")
    if row.get("_view_id") == "ner":
        raise UnusableRow("it says yes to one span, and nothing of the other words. Label them with ner.manual")
    usual = (row["meta"] if isinstance(row.get("meta"), dict) else {}) | dict(row)
    if isinstance(tokens := row.get("tokens"), list) and all(isinstance(each, dict) for each in tokens):
        del usual["tokens"]
        usual.setdefault("spans", [])
    if isinstance(spans := row.get("spans"), list):
        usual["spans"] = [each for each in spans if not (isinstance(each, dict) and each.get("answer") == "reject")]
    return usual | ({"intent": row["accept"]} if "accept" in row else {})


def is_label_studio_task(row: Fields) -> bool:
    return isinstance(row.get("data"), dict) and isinstance(row.get("annotations", row.get("completions")), list)


def _label_studio(task: Fields) -> Fields:
    """Each control of the labelling form is a column. Predictions and drafts are not labels."""
    try:
        done = [each for each in task.get("annotations", task.get("completions")) if not each.get("was_cancelled")]
        verdicts = [_results(each["result"]) for each in [a for a in done if a.get("ground_truth")] or done]
    except (AttributeError, KeyError, TypeError):
        raise UnusableRow("its annotations are not as Label Studio writes them") from None
    if not verdicts:
        raise NotAnExample("that nobody has labelled")
    if any(verdict != verdicts[0] for verdict in verdicts):
        raise UnusableRow("its annotations disagree. Mark one of them as the ground truth")
    dated = {"created_at": task["created_at"]} if "created_at" in task else {}
    return {**dated, **task["data"], **(verdicts[0] or {"spans": []})}


def _results(results: list[Any]) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for result in results:
        value = result.get("value", {})  # a relation has none
        if "labels" in value:
            span = {key: value[key] for key in ("start", "end", "labels")}
            columns.setdefault("spans", []).append(span | ({"text": value["text"]} if "text" in value else {}))
        elif "start" not in value and (names := value.get("choices") or list(map("/".join, value.get("taxonomy", ())))):
            columns.setdefault(result.get("from_name", "intent"), {"choices": []})["choices"] += sorted(names)
    columns.get("spans", []).sort(key=lambda span: json.dumps(span, sort_keys=True))
    return columns
