"""Whatever is written in a format reads back the same."""

import csv
import json
import re
from dataclasses import asdict, replace
from itertools import accumulate

import pandas as pd
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from clnlu_bench import Utterance, read_utterances

seeded = settings(derandomize=True, max_examples=25, deadline=None, database=None)
words = st.one_of(
    st.text("abcXYZ019éßñЖя", min_size=1, max_size=6),
    st.sampled_from(["#", ",", ";", '"', "'", "|", ":", "-", "北", "京", "🍕", "NA", "O", "text", "007"]),
)
intents = st.sampled_from(["play_music", "NA", "None", "007", "no", "1e3", "查天气", "a, b", "x#y"])
slots = st.sampled_from([None, None, "city", "from.city-name", "NA", "时间"])


@st.composite
def utterances(draw):
    chunks = draw(st.lists(st.tuples(st.lists(words, min_size=1, max_size=3), slots), min_size=1, max_size=4))
    tokens = tuple(word for chunk, _ in chunks for word in chunk)
    tags = [f"{'BI'[i > 0]}-{slot}" if slot else "O" for chunk, slot in chunks for i in range(len(chunk))]
    return Utterance(" ".join(tokens), draw(intents), tokens, tuple(tags))


data_sets = st.lists(utterances(), min_size=1, max_size=6)


def spans(utterance):
    starts = [0, *accumulate(len(token) + 1 for token in utterance.tokens)]
    found = []
    for index, tag in enumerate(utterance.tags):
        if tag[0] == "B":
            found.append({"start": starts[index], "label": tag[2:]})
        if tag != "O":
            found[-1]["end"] = starts[index + 1] - 1
    return found


def chunks(utterance):
    done = 0
    for span in spans(utterance):
        yield {"text": utterance.text[done : span["start"]]}
        yield {"text": utterance.text[span["start"] : span["end"]], "entity": span["label"]}
        done = span["end"]
    yield {"text": utterance.text[done:]}


def in_scheme(tags, scheme):
    for before, tag, after in zip(("O", *tags), tags, (*tags[1:], "O"), strict=False):
        prefix = tag[0]
        if scheme == "IOB1" and prefix == "B" and before[2:] != tag[2:]:
            prefix = "I"
        elif scheme in ("BIOES", "BILOU") and prefix != "O" and after[0] != "I":
            prefix = ("SE" if scheme == "BIOES" else "UL")[prefix == "I"]
        yield prefix + tag[1:]


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def table(delimiter, suffix):
    def save(data, folder):
        with (folder / f"data{suffix}").open("w", encoding="utf-8", newline="") as file:
            rows = [(each.text, each.intent, " ".join(each.tags)) for each in data]
            csv.writer(file, delimiter=delimiter).writerows([("text", "intent", "tags"), *rows])
        return folder / f"data{suffix}"

    return save


def conll(scheme):
    def block(utterance):
        lines = map("{} {}\n".format, utterance.tokens, in_scheme(utterance.tags, scheme))
        return f"# intent = {utterance.intent}\n{''.join(lines)}"

    return lambda data, folder: write(folder / "data.conll", "\n".join(map(block, data)))


def frame(data, folder):
    return pd.DataFrame(map(asdict, data))


def frame_as_csv(data, folder):
    frame(data, folder).map(lambda cell: list(cell) if isinstance(cell, tuple) else cell).to_csv(folder / "a.csv")
    return folder / "a.csv"


def workbook(data, folder):
    rows = [{"text": each.text, "intent": each.intent, "spans": json.dumps(spans(each))} for each in data]
    pd.DataFrame(rows).to_excel(folder / "data.xlsx", index=False)
    return folder / "data.xlsx"


def json_lines(data, folder):
    return write(folder / "data.jsonl", "".join(json.dumps(asdict(each)) + "\n" for each in data))


def json_spans(data, folder):
    rows = [{"text": each.text, "intent": each.intent, "entities": spans(each)} for each in data]
    return write(folder / "data.json", json.dumps(rows, indent=1, ensure_ascii=False))


def seq_folder(data, folder):
    write(folder / "seq.in", "\n".join(each.text for each in data))
    write(folder / "seq.out", "\n".join(" ".join(each.tags) for each in data))
    return write(folder / "label", "\n".join(each.intent for each in data)).parent


def snips(data, folder):
    intents = {each.intent: [] for each in data}
    for each in data:
        intents[each.intent].append({"data": list(chunks(each))})
    return write(folder / "data.json", json.dumps(intents))


def rasa(data, folder):
    def block(utterance):
        pieces = (f"[{c['text']}]({c['entity']})" if "entity" in c else c["text"] for c in chunks(utterance))
        intent = yaml.safe_dump([{"intent": utterance.intent}], allow_unicode=True)
        return f"{intent}  examples: |\n    - {''.join(pieces)}\n"

    return write(folder / "nlu.yml", "nlu:\n" + "".join(map(block, data)))


WRITERS = {
    "csv": table(",", ".csv"),
    "semicolons": table(";", ".csv"),
    "tsv": table("\t", ".tsv"),
    **{scheme: conll(scheme) for scheme in ("IOB1", "IOB2", "BIOES", "BILOU")},
    **{f.__name__: f for f in (frame, frame_as_csv, workbook, json_lines, json_spans, seq_folder, snips, rasa)},
}


@pytest.mark.parametrize("name", WRITERS)
@seeded
@given(data=data_sets)
def test_each_format_reads_back(name, data, tmp_path_factory):
    data = sorted(data, key=lambda each: each.intent)  # Snips keeps each intent's utterances together
    assert read_utterances(WRITERS[name](data, tmp_path_factory.mktemp(name)), encoding="utf-8") == data


@seeded
@given(data=data_sets, gaps=st.sampled_from(["  ", "\n", "\r\n", " \t", "\u00a0"]))
def test_any_white_space_in_a_quoted_text_is_one_space(data, gaps, tmp_path_factory):
    spaced = [replace(each, text=re.sub(" ", gaps, each.text)) for each in data]
    assert read_utterances(WRITERS["csv"](spaced, tmp_path_factory.mktemp("gaps")), encoding="utf-8") == data
