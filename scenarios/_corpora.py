"""Reads the public data sets into utterances. Readers load late, to keep listing scenarios instant."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence

from clnlu_bench import ClnluError, Source, Utterance

from ._pins import pinned

ATIS = pinned("atis")
BANKING = pinned("banking77")
CLINC = pinned("clinc150")
FACEBOOK = pinned("fb_mtod_en")
HWU = pinned("hwu64")
HWU_FRAMES = pinned("hwu_frames")
MASSIVE = pinned("massive_zh_cn")
MTOP = pinned("mtop_equal")
SNIPS = pinned("snips")
TOP = pinned("top")

Splits = dict[str, list[Utterance]]


def read(source: Source) -> list[Utterance]:
    from clnlu_bench import read_utterances

    return read_utterances(source.fetch(), encoding="utf-8")


def _utterances(texts_and_intents: Iterable[Sequence[str]]) -> list[Utterance]:
    return [Utterance(" ".join(text.split()), intent) for text, intent in texts_and_intents]


def _seq_folders(files: dict[str, Source]) -> Splits:
    from clnlu_bench import read_utterances

    splits = {}
    for split, folder in {"train": "train", "dev": "valid", "test": "test"}.items():
        paths = [source.fetch() for name, source in files.items() if name.startswith(folder)]
        if len({path.parent for path in paths}) > 1:
            raise ClnluError(f"The files {', '.join(map(str, paths))} belong in one folder under CLNLU_DATA.")
        splits[split] = read_utterances(paths[0].parent, encoding="utf-8")
    return splits


def atis() -> Splits:
    return _seq_folders(ATIS)


def hwu() -> Splits:
    return _seq_folders(HWU)


def snips_sources(domain: str) -> list[Source]:
    """The training file, and the validation file, which serves as the test set."""
    return [SNIPS[f"{domain}/train_{domain}_full.json"], SNIPS[f"{domain}/validate_{domain}.json"]]


def snips_intents() -> Splits:
    return {name: _utterances((u.text, u.intent or "") for u in read(SNIPS[name])) for name in SNIPS}


def banking() -> Splits:
    return {split: read(BANKING[f"{split}.csv"]) for split in ("train", "test")}


def clinc() -> Splits:
    """The in-scope queries."""
    data = json.loads(CLINC["data_full.json"].fetch().read_bytes())
    return {
        "train": _utterances(data["train"]),
        "dev": _utterances(data["val"]),
        "test": _utterances(data["test"]),
    }


def clinc_out_of_scope() -> Splits:
    data = json.loads(CLINC["data_full.json"].fetch().read_bytes())
    return {"dev": _utterances(data["oos_val"]), "test": _utterances(data["oos_test"])}


def clinc_domains() -> dict[str, list[str]]:
    return dict(json.loads(CLINC["domains.json"].fetch().read_bytes()))


def massive() -> Splits:
    return {name: read(source) for name, source in MASSIVE.items()}


def _tab_rows(source: Source, quoted: bool = False) -> Iterator[list[str]]:
    """Spares the two largest sets the general reader's checks, which would slow a build by half."""
    with source.fetch().open(encoding="utf-8", newline="") as file:
        yield from csv.reader(file, "excel-tab", quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE)


def mtop(split: str, language: str) -> list[Utterance]:
    """Its tags are for word pieces, with `X` at all but a word's first. Its intents are numbers."""
    utterances = []
    for text, _pieces, intent, marks, _row in _tab_rows(MTOP[f"{split}_{language}.txt"]):
        words, tags = tuple(text.split()), tuple(tag for tag in marks.split() if tag != "X")
        utterances.append(Utterance(" ".join(words), f"intent-{intent}", words, tags))
    return utterances


def facebook() -> Splits:
    """Without the out-of-domain sentences that this copy's makers mixed in."""
    return {
        name: _utterances((text, intent) for intent, _, text, _ in _tab_rows(file) if intent != "outOfDomain")
        for name, file in FACEBOOK.items()
    }


def top() -> Splits:
    """The tokenised text, which is all that the training file has, and the intent at the tree's root."""
    splits = {}
    for name, source in TOP.items():
        rows = _tab_rows(source, quoted=name.startswith("train"))
        splits[name] = _utterances((text, tree.split()[0].removeprefix("[IN:")) for *_, text, tree in rows)
    return splits
