"""The yardstick's six rows of `taskdialog`."""

import math
from collections import defaultdict
from statistics import fmean

import torch
from avalanche.core import SupervisedPlugin
from avalanche.evaluation.metrics import accuracy_metrics, forgetting_metrics
from avalanche.models import MultiHeadClassifier, MultiTaskModule
from avalanche.training import Naive
from avalanche.training.plugins import EvaluationPlugin, ReplayPlugin
from torch import nn
from torch.utils.data import DataLoader
from transformers import AutoModel, AutoTokenizer
from yardstick import DEVICE, dataset, merged, stream

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MOST_LABELS, BATCH = 5, 64
# The board's rates after the base stage, for the encoder and the heads.
RATES = {"mell": (1e-6, 1e-2), "freeze": (0, 1e-3), "single": (1e-4, 1e-3)}


class Classifier(MultiTaskModule):
    def __init__(self, task_labels):
        super().__init__()
        self.unused = nn.Buffer(torch.arange(MOST_LABELS) >= torch.tensor([[len(each)] for each in task_labels]))
        self.encoder = AutoModel.from_pretrained(
            ENCODER, add_pooling_layer=False, dtype=torch.float32, use_kernels=False
        )
        self.heads = MultiHeadClassifier(self.encoder.config.hidden_size, MOST_LABELS, masking=False)

    def features(self, x):
        mask = x != 0
        states = self.encoder(input_ids=x, attention_mask=mask.long()).last_hidden_state
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)

    def logits(self, features, t):
        return self.heads(features, t).masked_fill(self.unused[t], -1e4)

    def forward(self, x, t):
        return self.logits(self.features(x), t)


class TaskBatches:
    def __init__(self, tasks):
        self.members = [(tasks == task).nonzero().flatten() for task in tasks.unique()]

    def __iter__(self):
        batches = [batch for each in self.members for batch in each[torch.randperm(len(each))].split(BATCH)]
        return (batches[number].tolist() for number in torch.randperm(len(batches)))


class BoardRecipe(SupervisedPlugin):
    """As on the board, a new head starts at zero, a batch holds one task, and Adam's momentum moves idle heads."""

    def before_training_exp(self, strategy, **_):
        data = strategy.adapted_dataset
        for task in strategy.experience.task_labels:
            for parameter in strategy.model.heads.classifiers[str(task)].parameters():
                nn.init.zeros_(parameter)
        if len(strategy.experience.task_labels) > 1:
            batches = TaskBatches(torch.tensor(list(data.targets_task_labels)))
            strategy.dataloader = DataLoader(data, batch_sampler=batches, collate_fn=data.collate_fn)

    def after_backward(self, strategy, **_):
        for task in strategy.experience.task_labels:
            for parameter in strategy.model.heads.classifiers[str(task)].parameters():
                if parameter.grad is None:
                    parameter.grad = torch.zeros_like(parameter)


class MemoryClassifier(Classifier):
    """MeLL. The base tasks of a shortened stream are few, so the memory is left unbounded."""

    def __init__(self, task_labels):
        super().__init__(task_labels)
        self.task_labels, self.local = task_labels, {}
        self.memory = nn.Parameter(torch.zeros(1 + max(map(max, task_labels)), self.encoder.config.hidden_size))

    def forward(self, x, t):
        query = self.features(x)
        fused = query.clone()
        for task in t.unique().tolist():
            memory = self.local.get(task, self.memory[self.task_labels[task]])
            fused[t == task] += (query[t == task] @ memory.T).softmax(1) @ memory
        return self.logits(fused, t)


class Memories(SupervisedPlugin):
    @torch.no_grad()
    def before_training_exp(self, strategy, **_):
        model, data = strategy.model.eval(), strategy.experience.dataset
        x, y, t = (each.to(DEVICE) for each in data.collate_fn([data[i] for i in range(len(data))]))
        features = torch.cat([model.features(batch) for batch in x.split(128)])
        for task in t.unique().tolist():
            for own, label in enumerate(model.task_labels[task]):
                centroid = features[(t == task) & (y == own)].mean(0)
                model.memory[label].lerp_(centroid, 0.5 if model.memory[label].any() else 1)
        model.train()

    def after_training_exp(self, strategy, **_):
        for task in strategy.experience.task_labels:
            strategy.model.local[task] = strategy.model.memory[strategy.model.task_labels[task]].detach().clone()


class Experiment:
    def __init__(self, tasks, base, epochs):
        tokenizer = AutoTokenizer.from_pretrained(ENCODER)
        self.base, self.epochs, self.data, self.task_labels = base, epochs, defaultdict(list), []
        ids = {}
        for number, task in enumerate(tasks):
            labels = sorted({line["intent"] for line in task["train"]})
            self.task_labels.append([ids.setdefault(label, len(ids)) for label in labels])
            for split in ("train", "test"):
                x = tokenizer([line["text"] for line in task[split]], padding=True, return_tensors="pt").input_ids
                y = torch.tensor([labels.index(line["intent"]) for line in task[split]])
                self.data[split].append(dataset(x, y, number))

    def strategy(self, model, lr=1e-4, head_lr=1e-4, plugins=()):
        heads = [p for name, p in model.named_parameters() if not name.startswith("encoder.")]
        groups = [{"params": model.encoder.parameters(), "lr": lr}, {"params": heads, "lr": head_lr}]
        metrics = accuracy_metrics(experience=True), forgetting_metrics(experience=True)
        return Naive(
            model=model,
            optimizer=torch.optim.Adam(groups),
            train_mb_size=BATCH,
            train_epochs=self.epochs,
            eval_mb_size=128,
            device=DEVICE,
            plugins=[BoardRecipe(), *plugins],
            evaluator=EvaluationPlugin(*metrics, loggers=[]),
        )

    @staticmethod
    def accuracies(strategy, experiences):
        return [100 * value for name, value in strategy.eval(experiences).items() if "Top1_Acc_Exp" in name]

    def run(self, row, seed):
        train, test = self.data["train"], list(stream(self.data["test"]))
        if row == "joint":
            strategy = self.strategy(Classifier(self.task_labels))
            strategy.train(stream([merged(train)]))
            return fmean(self.accuracies(strategy, test))
        if row == "single":
            scores = []
            for experience, piece in zip(stream(train), test, strict=True):
                strategy = self.strategy(Classifier(self.task_labels), *RATES[row])
                strategy.train(experience)
                scores += self.accuracies(strategy, [piece])
            return fmean(scores)
        model = MemoryClassifier(self.task_labels) if row == "mell" else Classifier(self.task_labels)
        kept = round(0.07 * sum(map(len, train)))
        plugins = {"mell": [Memories()], "replay": [ReplayPlugin(mem_size=kept)]}.get(row, [])
        steps = stream([merged(train[: self.base]), *train[self.base :]])
        later = len(train) - self.base
        every = 1 if later <= 20 else math.ceil(later / 5)
        for step, experience in enumerate(steps):
            model.encoder.requires_grad_(not (step and row == "freeze"))
            strategy = self.strategy(model, *(RATES.get(row, ()) if step else ()), plugins=plugins)
            strategy.train(experience)
            seen = test[: self.base + step]
            scores = self.accuracies(strategy, seen if step % every == 0 or step == later else seen[-1:])
        return fmean(scores)
