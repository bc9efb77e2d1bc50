"""`update` against retraining, and `predict` against a `transformers` pipeline, side by side with MiniLM."""

import json
import subprocess
import time
from statistics import median

import psutil
import pytest
import transformers
from cells import CLNLU

import clnlu_bench
from clnlu_bench.settings import DEFAULT_ENCODER

MONTH, MONTHS, TEXTS, SINGLES = 1000, 12, 3000, 100


def process(*words):
    """Its seconds, and its peak memory in MB."""
    started = time.perf_counter()
    running, peak = psutil.Popen([CLNLU, *map(str, words), "--device=cpu"], stdout=subprocess.DEVNULL), 0
    while running.poll() is None:
        peak = max(peak, running.memory_info().rss)
        time.sleep(0.05)
    assert running.returncode == 0
    return time.perf_counter() - started, peak / 1e6


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


@pytest.fixture(scope="module")
def year(real_data, tmp_path_factory):
    """A folder with a year of CLINC150's requests, its last month, and a model of its first."""
    folder, stream = tmp_path_factory.mktemp("year"), clnlu_bench.registry.scenario("clinc-classes").stream({})
    utterances = clnlu_bench.shuffled((each for part in stream.experiences for each in part.train), "year")
    lines = [json.dumps({"text": each.text, "intent": each.intent}) + "\n" for each in utterances[: MONTH * MONTHS]]
    for name, part in {"year": lines, "first": lines[:MONTH], "last": lines[-MONTH:]}.items():
        (folder / f"{name}.jsonl").write_text("".join(part))
    clnlu_bench.train(folder / "first.jsonl", folder / "model", strategy="accrue", device="cpu")
    return folder, [each.text for each in utterances]


def test_update(benchmark, year):
    folder, _ = year
    update = "update", folder / "model", "--data", folder / "last.jsonl", "--out", folder / "new"
    ours, _ = benchmark.pedantic(process, update, rounds=1)
    retraining, _ = process("train", "--data", folder / "year.jsonl", "--strategy=joint", "--out", folder / "joint")
    print(json.dumps({"update": ours, "retraining": retraining, "ratio": retraining / ours}))


def test_predict(benchmark, year):
    folder, texts = year[0], year[1][-TEXTS:]
    model = clnlu_bench.load_model(folder / "model")
    network = transformers.AutoModelForSequenceClassification.from_pretrained(DEFAULT_ENCODER, num_labels=150)
    pipeline = transformers.pipeline("text-classification", network, tokenizer=DEFAULT_ENCODER, device="cpu")
    sides = {
        "clnlu": lambda some: list(clnlu_bench.predict(model, some)),
        "pipeline": lambda some: pipeline(some, batch_size=64),
    }
    figures = {}
    for name, predict in sides.items():
        single = median(seconds(lambda text=text, predict=predict: predict([text])) for text in texts[:SINGLES])
        figures[name] = {"all": seconds(lambda predict=predict: predict(texts)), "one_ms": 1000 * single}
    for times in (1, 10):
        (folder / "texts.txt").write_text("\n".join(texts * times))
        figures[f"file of {TEXTS * times}"] = process("predict", folder / "model", "--data", folder / "texts.txt")
    benchmark.pedantic(sides["clnlu"], [texts[:1]], rounds=3)
    print(json.dumps(figures, indent=1))
