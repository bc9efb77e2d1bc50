"""Finds, among the names that people give their columns, the one that plays each role."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from clnlu_bench.data.options import ReadOptions
from clnlu_bench.errors import ClnluError

PERIODS = ("day", "week", "month", "quarter", "year")
DATE_NAMES = "date timestamp datetime created_at created time 日期 时间"

# For each role, groups of usual names. An earlier group wins; two names of one group are ambiguous.
USUAL_NAMES = {
    "text": ("text utterance sentence utt 文本 句子 语句", "query question message example utterances 问题"),
    "tokens": ("tokens words",),
    "intent": (
        "intent intent_name intentname intent_label label_text 意图",
        "label category class intents 标签 类别",
        "cats",
    ),
    "slots": ("tags slot_tags slot_labels ner_tags bio iob spans", "slots entities entitylabels 槽位", "labels"),
    "split": ("split partition",),
}
_SPLIT_NAMES = {
    "train": "train training",
    "dev": "dev devel val valid validate validation eval",
    "test": "test testing",
}
SPLITS = {name: split for split, names in _SPLIT_NAMES.items() for name in names.split()}


class Columns(NamedTuple):
    """The name of the column for each role, and all the names."""

    text: str | None
    tokens: str | None
    intent: str | None
    slots: str | None
    split: str | None
    group: str | None
    names: tuple[str, ...]


def plain(name: str) -> str:
    """A column's name, less its letter case and its way of joining words."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def split_in(name: str) -> str | None:
    """The split that the name of a file, folder or sheet mentions, as `atis.train.tsv` does."""
    splits = {SPLITS[word] for word in plain(name).split("_") if word in SPLITS}
    return splits.pop() if len(splits) == 1 else None


def roles_among(names: Iterable[str], options: ReadOptions) -> set[str]:
    """The roles for which some of these names would do."""
    present = set(map(plain, names))
    return {role for role in USUAL_NAMES if any(present & group for group in _wanted(role, options))}


@lru_cache(maxsize=1024)
def find_columns(names: tuple[str, ...], options: ReadOptions) -> Columns:
    chosen = {plain(name) for role in USUAL_NAMES if (name := _chosen(role, options))}
    stream_by = plain(options.stream_by or "")
    found: dict[str, str | None] = {}
    for role in USUAL_NAMES:
        free = [name for name in names if _chosen(role, options) or plain(name) not in chosen]
        matches = _first_matches(free, _wanted(role, options))
        # Of `label` and `category`, the one that cuts the stream is not the intent.
        matches = [name for name in matches if plain(name) != stream_by] or matches
        if len(matches) > 1:
            advice = f"Choose one with --{role}-column" if hasattr(options, f"{role}_column") else "Rename one"
            raise ClnluError(f"Both {matches[0]!r} and {matches[1]!r} could hold the {role}. {advice}.")
        found[role] = matches[0] if matches else None
    dates = [{name} for name in DATE_NAMES.split()] if stream_by in PERIODS else []
    groups = _first_matches(names, [{stream_by}, *dates]) if stream_by else []
    return Columns(**found, group=groups[0] if groups else None, names=names)


def check_chosen(names: Iterable[str], options: ReadOptions, file: str) -> None:
    present = list(filter(None, names))
    for role in USUAL_NAMES:
        if (name := _chosen(role, options)) and plain(name) not in map(plain, present):
            raise ClnluError(f"{file} has no column {name!r} for --{role}-column. It has {', '.join(present):.300}.")


def _chosen(role: str, options: ReadOptions) -> str | None:
    return getattr(options, f"{role}_column", None)


def _wanted(role: str, options: ReadOptions) -> list[set[str]]:
    if role == "slots" and options.learn == "intents":
        return []
    chosen = _chosen(role, options)
    return [{plain(chosen)}] if chosen else [set(group.split()) for group in USUAL_NAMES[role]]


def _first_matches(names: Iterable[str], groups: list[set[str]]) -> list[str]:
    matches = ([name for name in names if plain(name) in group] for group in groups)
    return next(filter(None, matches), [])
