"""`inspect` on ten-word utterances. The larger size should take ten times as long, and under 30 s."""

import json
import random
import time

import pytest

from clnlu_bench import inspect

WORDS = [f"word{number}" for number in range(20_000)]


def csv_line(text, intent):
    return f"{text},{intent}\n"


def jsonl_line(text, intent):
    spans = [(0, text.index(" "), "first"), (text.rindex(" ") + 1, len(text), "last")]
    spans = [{"start": start, "end": end, "label": label} for start, end, label in spans]
    return json.dumps({"text": text, "intent": intent, "spans": spans}) + "\n"


@pytest.mark.benchmark(timer=time.process_time)
@pytest.mark.parametrize("size", [100_000, 1_000_000])
@pytest.mark.parametrize(("suffix", "top", "line"), [("csv", "text,intent\n", csv_line), ("jsonl", "", jsonl_line)])
def test_inspect(benchmark, tmp_path, suffix, top, line, size):
    rng, path = random.Random(0), tmp_path / f"data.{suffix}"
    with path.open("w") as file:
        file.write(top)
        file.writelines(line(" ".join(rng.choices(WORDS, k=10)), f"intent{n % 100}") for n in range(size))
    assert benchmark.pedantic(inspect, [path], rounds=1)["utterances"] == size
