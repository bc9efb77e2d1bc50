"""Whole processes side by side, from an empty cache: `pytest tests/benchmarks/test_against_avalanche.py -s`."""

import json
import sys
from pathlib import Path
from statistics import fmean

import pytest
import torch
import transformers
from cells import CLNLU
from timing import matrix_rate, timed

import clnlu_bench
from clnlu_bench.records.store import RecordFolder
from clnlu_bench.settings import DEFAULT_ENCODER

SIX_ROWS = ["joint", "single", "freeze", "seq", "replay", "mell"]
ATIS_ROWS = ["joint", "ft", "ft-lr", "ft-cp", "t-progmodel", "c-progmodel"]
# board, rows, seeds, epochs, tasks and base tasks, precisions
WORK = {
    "seq": ("taskdialog", ["seq"], "0", 10, (12, 4), ["auto", "float32"]),
    "longer": ("taskdialog", ["seq"], "0", 10, (18, 6), ["auto"]),
    "six-rows": ("taskdialog", SIX_ROWS, "0", 10, (6, 2), ["auto"]),
    "atis": ("atis", ATIS_ROWS, "0,1,2", 1, None, ["auto"]),
    "gpu-taskdialog": ("taskdialog", SIX_ROWS, "0", 10, (90, 30), ["auto"]),
    "gpu-atis": ("atis", ATIS_ROWS, "0", 10, None, ["auto"]),
}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="takes hours without a GPU")


def useful_operations(board, rows, lines, base, epochs):
    """Six operations a weight and real token for each pass that trains the whole network, counting what rows
    share once. Frozen passes and scoring are left out, so the share of the matrix rate is a lower bound."""
    settings = clnlu_bench.EncoderSettings(**({"name": "attrnn"} if board == "atis" else {}))
    encoder = clnlu_bench.build_model("slots" if board == "atis" else "tasks", settings).encoder
    weights = sum(p.numel() for name, p in encoder.named_parameters() if "embedding" not in name)
    tokens = {}
    for line in (each for each in lines if each["split"] == "train"):
        count = encoder.tokenize([line["tokens"] if board == "atis" else line["text"]]).shape[1]
        tokens[line["experience"]] = tokens.get(line["experience"], 0) + count
    sizes = list(tokens.values())
    first, later = sum(sizes[:base]), sum(sizes[base:])
    retrained = sum(sum(sizes[: step + 1]) for step in range(1, len(sizes))) if board == "atis" else first + later
    passes = {"joint": retrained, "single": first + later, "mell": first + later, "replay": 2 * later}
    total = first + sum(passes.get(row, later) for row in rows if row != "freeze" and "progmodel" not in row)
    return 6 * weights * total * epochs


@pytest.mark.parametrize("work", [pytest.param(name, marks=needs_gpu if "gpu" in name else ()) for name in WORK])
def test_against_avalanche(benchmark, real_data, tmp_path, work):
    board, rows, seeds, epochs, tasks, precisions = WORK[work]
    shortened = {"scenario.tasks": tasks[0], "scenario.base_tasks": tasks[1]} if tasks else {}
    base, export = tasks[1] if tasks else 1, tmp_path / "export.jsonl"
    clnlu_bench.export(board, export, shortened)
    clnlu_bench.fetch(board)
    script = Path(__file__).with_name("yardstick.py")
    stock_seconds, printed = timed([sys.executable, script, board, export, base, epochs, seeds, *rows])
    figures = {"yardstick": {"seconds": stock_seconds, "scores": json.loads(printed.splitlines()[-1])}}

    def ours(precision):
        settings = shortened | {"train.epochs": epochs, "train.patience": 0, "run.precision": precision}
        settings["run.dev_curve"] = False  # the yardstick draws none
        options = [*(f"--set={k}={v}" for k, v in settings.items()), *(f"--strategy={row}" for row in rows)]
        command = [CLNLU, "run", board, f"--seeds={seeds}", f"--out={tmp_path / precision}", *options]
        figures[precision] = {"seconds": timed(command, CLNLU_CACHE=str(tmp_path / precision / "cache"))[0]}

    benchmark.pedantic(ours, [precisions[0]], rounds=1)
    for precision in precisions[1:]:
        ours(precision)
    lines = list(map(json.loads, export.read_text(encoding="utf-8").splitlines()))
    operations = useful_operations(board, rows, lines, base, epochs) * len(seeds.split(","))
    for precision in precisions:
        records, seconds = RecordFolder(tmp_path / precision).records(), figures[precision]["seconds"]
        finals = {row: [r.steps[-1].scores[r.problem.main.name] for r in records if r.row == row] for row in rows}
        rate = matrix_rate(records[0].hardware.precision)
        figures[precision] |= {
            "ratio": stock_seconds / seconds,
            "matrix_gflops": rate / 1e9,
            "share_of_matrix_rate": operations / seconds / rate,
            "scores": {row: fmean(scores) for row, scores in finals.items()},
        }
    benchmark.extra_info.update(figures)
    print(json.dumps({work: figures}, indent=1))


@needs_gpu
def test_mell_with_bert_base(benchmark, real_data, tmp_path):
    """Random weights take as long as the published ones, and MiniLM has bert-base-uncased's vocabulary."""
    transformers.BertModel(transformers.BertConfig()).save_pretrained(tmp_path / "bert")
    transformers.AutoTokenizer.from_pretrained(DEFAULT_ENCODER).save_pretrained(tmp_path / "bert")
    options = ["--strategy=mell", "--seeds=0", "--split=dev", f"--set=encoder.name={tmp_path / 'bert'}"]
    command = [CLNLU, "run", "taskdialog-bert", f"--out={tmp_path / 'run'}", *options]
    seconds, _ = benchmark.pedantic(timed, [command], {"CLNLU_CACHE": str(tmp_path / "cache")}, rounds=1)
    (record,) = RecordFolder(tmp_path / "run").records()
    print(json.dumps({"seconds": seconds, "train_seconds": sum(step.train_seconds for step in record.steps)}))
