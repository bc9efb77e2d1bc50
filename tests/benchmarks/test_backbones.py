"""`clnlu run` with a real model of each family, on short and on long utterances: `pytest … -s`."""

import json

import pytest
from cells import CLNLU
from timing import matrix_rate, timed

import clnlu_bench
from clnlu_bench import registry
from clnlu_bench.records.store import RecordFolder
from clnlu_bench.settings import DEFAULT_ENCODER

MODELS = {
    "bert": DEFAULT_ENCODER,
    "gpt2": "distilbert/distilgpt2",
    "pythia": "EleutherAI/pythia-70m",
    "llama": "HuggingFaceTB/SmolLM2-135M",
    "bart": "facebook/bart-base",
    "t5": "google-t5/t5-small",
}
# Requests an utterance, and a batch's utterances. Either way a batch has about as many tokens.
LENGTHS = {"short": (1, 64), "long": (8, 8)}
STEPS, BATCHES = 2, 3


def lines_of(joined, batch):
    """Banking77's requests, under made-up labels."""
    experiences = registry.scenario("banking-classes").stream({}).experiences
    for step, experience in enumerate(experiences[:STEPS]):
        requests = iter(clnlu_bench.shuffled(experience.train, "backbones"))
        for split, count in {"train": BATCHES * batch, "dev": 2, "test": 2}.items():
            for number in range(count):
                text = " ".join(next(requests).text for _ in range(joined))
                yield {"text": text, "intent": f"{step}-{number % 2}", "step": step, "split": split}


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("family", MODELS)
def test_fine_tuning(benchmark, real_data, tmp_path, family, length):
    lines = list(lines_of(*LENGTHS[length]))
    (tmp_path / "data.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    encoder = clnlu_bench.build_model("classes", clnlu_bench.EncoderSettings(name=MODELS[family])).encoder
    tokens = int(encoder.tokenize([line["text"] for line in lines if line["split"] == "train"]).mask.sum())
    table = encoder.network.get_input_embeddings().weight
    weights = sum(each.numel() for each in encoder.parameters() if each is not table)

    settings = {"encoder.name": MODELS[family], "train.epochs": 1, "train.batch_size": LENGTHS[length][1]}
    options = ["--strategy=seq", "--seeds=0", "--jobs=1", *(f"--set={key}={value}" for key, value in settings.items())]
    command = [CLNLU, "run", f"--data={tmp_path / 'data.jsonl'}", "--stream-by=step", f"--out={tmp_path / 'run'}"]
    whole, _ = benchmark.pedantic(timed, [command + options], {"CLNLU_CACHE": str(tmp_path / "cache")}, rounds=1)
    (record,) = RecordFolder(tmp_path / "run").records()
    training = sum(step.train_seconds for step in record.steps)
    share = 6 * weights * tokens / training / matrix_rate(record.hardware.precision)
    figures = {"whole": whole, "training": training, "tokens_a_second": tokens / training, "share": share}
    print(json.dumps({f"{family} {length}": figures}))
