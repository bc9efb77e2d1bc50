"""Reads the public data sets into utterances. Readers load late, to keep listing scenarios instant."""

import csv
import json
from collections.abc import Iterable, Sequence

from clnlu_bench import Source, Utterance

from ._pins import pinned

ATIS = pinned("atis")
BANKING = pinned("banking77")
CLINC = pinned("clinc150")
FACEBOOK = pinned("fb_mtod_en")
HWU = pinned("hwu64")
MASSIVE = pinned("massive_zh_cn")
SNIPS = pinned("snips")
TOP = pinned("top")

Splits = dict[str, list[Utterance]]


def _lines(source: Source) -> list[str]:
    return source.fetch().read_text(encoding="utf-8").rstrip("\n").split("\n")


def _utterances(texts_and_intents: Iterable[Sequence[str]]) -> list[Utterance]:
    return [Utterance(" ".join(text.split()), intent) for text, intent in texts_and_intents]


def _seq_folders(files: dict[str, Source], names: Sequence[str]) -> Splits:
    from clnlu_bench.data.readers.seq_folder import read_seq_files

    folders = {"train": "train", "dev": "valid", "test": "test"}
    return {
        split: read_seq_files(*(files[f"{folder}/{name}"].fetch() for name in names))
        for split, folder in folders.items()
    }


def atis() -> Splits:
    return _seq_folders(ATIS, ["seq.in", "label", "seq.out"])


def hwu() -> Splits:
    return _seq_folders(HWU, ["seq.in", "label"])


def snips_sources(domain: str) -> list[Source]:
    """The training file, and the validation file, which serves as the test set."""
    return [SNIPS[f"{domain}/train_{domain}_full.json"], SNIPS[f"{domain}/validate_{domain}.json"]]


def snips(source: Source) -> list[Utterance]:
    from clnlu_bench.data.readers.snips import read_snips

    return read_snips(source.fetch())


def snips_intents() -> Splits:
    return {name: _utterances((u.text, u.intent or "") for u in snips(SNIPS[name])) for name in SNIPS}


def banking() -> Splits:
    splits = {}
    for split in ("train", "test"):
        with BANKING[f"{split}.csv"].fetch().open(encoding="utf-8", newline="") as file:
            splits[split] = _utterances((row["text"], row["category"]) for row in csv.DictReader(file))
    return splits


def clinc() -> Splits:
    """The in-scope queries."""
    data = json.loads(CLINC["data_full.json"].fetch().read_bytes())
    return {
        "train": _utterances(data["train"]),
        "dev": _utterances(data["val"]),
        "test": _utterances(data["test"]),
    }


def clinc_domains() -> dict[str, list[str]]:
    return dict(json.loads(CLINC["domains.json"].fetch().read_bytes()))


def massive() -> Splits:
    return {
        name: _utterances((row["text"], row["label_text"]) for row in map(json.loads, _lines(source)))
        for name, source in MASSIVE.items()
    }


def facebook() -> Splits:
    """Without the out-of-domain sentences that this copy's makers mixed in."""
    splits = {}
    for name, source in FACEBOOK.items():
        rows = (line.split("\t") for line in _lines(source))
        splits[name] = _utterances((text, intent) for intent, _, text, _ in rows if intent != "outOfDomain")
    return splits


def top() -> Splits:
    """The tokenised text, which is all that the training file has, and the intent at the tree's root."""
    splits = {}
    for name, source in TOP.items():
        quoted = name.startswith("train")
        rows = csv.reader(
            _lines(source), "excel-tab", quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
        )
        splits[name] = _utterances(
            (text, tree.partition(" ")[0].removeprefix("[IN:")) for *_, text, tree in rows
        )
    return splits
