"""The yardstick: the same experiments as a careful Avalanche user writes them today.

Stock strategies and metrics, float32, each task padded to its longest utterance, one run after another. Models,
data, batch size, epochs and scoring schedule are those of the board. It reads what `clnlu export` writes.

    python yardstick.py taskdialog|atis EXPORT.jsonl BASE EPOCHS SEEDS ROW...

The last line printed is JSON: each row's final score, as a mean over the seeds.
"""

import json
import sys
from collections import defaultdict
from statistics import fmean

import torch
from avalanche.benchmarks import benchmark_from_datasets, with_task_labels
from avalanche.benchmarks.utils import DataAttribute, TaskAwareSupervisedClassificationDataset
from avalanche.benchmarks.utils.data_attribute import TaskLabels
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import TensorDataset

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def collate(items):
    x, y, t = zip(*items, strict=True)
    y = pad_sequence(y, batch_first=True, padding_value=-100) if y[0].dim() else torch.stack(y)
    return [pad_sequence(x, batch_first=True), y, torch.tensor(t)]


def dataset(x, y, task):
    targets = (y.amax(1) if y.dim() == 2 else y).tolist()
    attributes = [DataAttribute(targets, "targets"), TaskLabels([task] * len(x))]
    return TaskAwareSupervisedClassificationDataset(
        [TensorDataset(x, y)], data_attributes=attributes, collate_fn=collate
    )


def stream(datasets):
    experiences = with_task_labels(benchmark_from_datasets(data=datasets)).data_stream
    for experience in experiences:
        experience.classes_in_this_experience = sorted(experience.dataset.targets.uniques)
    return experiences


def merged(datasets):
    whole = datasets[0]
    for each in datasets[1:]:
        whole = whole.concat(each)
    return whole


def main(board, export, base, epochs, seeds, *rows):
    experiences = defaultdict(lambda: defaultdict(list))
    with open(export, encoding="utf-8") as file:  # noqa: PTH123
        for line in map(json.loads, file):
            experiences[line.get("experience")][line["split"]].append(line)
    module = __import__("yardstick_slots" if board == "atis" else "yardstick_intents")
    experiment = module.Experiment(list(experiences.values()), int(base), int(epochs))
    scores = defaultdict(list)
    for row in rows:
        for seed in map(int, seeds.split(",")):
            torch.manual_seed(seed)
            scores[row].append(experiment.run(row, seed))
    print(json.dumps({row: fmean(values) for row, values in scores.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
