"""The yardstick's rows of `atis`. Avalanche has no AttRNN or ProgModel, so the networks are this package's."""

import copy
import random

import numpy as np
import torch
from avalanche.evaluation.metrics import loss_metrics
from avalanche.training import Naive
from avalanche.training.plugins import EvaluationPlugin, ReplayPlugin
from seqeval.metrics import f1_score
from torch.nn.utils.rnn import pad_sequence
from yardstick import DEVICE, dataset, merged, stream

from clnlu_bench import EncoderSettings, Examples, Tokens, build_model
from clnlu_bench.boards.board import Board
from clnlu_bench.strategies._engines import combined
from clnlu_bench.strategies.progmodel import ProgModel, Progressive

ENCODER, LR, ROWS = EncoderSettings(name="attrnn"), 2e-3, Board.load("atis").rows


def tokens(ids):
    return Tokens(ids, ids != 0, ids != 0, np.empty(len(ids), object))


class OnIds(torch.nn.Module):
    """Stock Avalanche gets plain tensors."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, ids):
        return self.model(tokens(ids))


class Experiment:
    def __init__(self, groups, base, epochs):
        self.epochs, self.groups = epochs, [group["train"] for group in groups if group["train"]]
        self.test = [line for group in groups for line in group["test"]]
        self.tokenize = build_model("slots", ENCODER).encoder.tokenize
        self.test_x = self.tokenize([line["tokens"] for line in self.test]).ids.to(DEVICE)

    def examples(self, lines):
        tags = [torch.tensor([self.tags.index(tag) for tag in line["tags"]]) for line in lines]
        y = pad_sequence(tags, batch_first=True, padding_value=-100)
        return Examples(self.tokenize([line["tokens"] for line in lines]), y, torch.zeros(len(y)).long())

    @torch.no_grad()
    def f1(self, scorer):
        predicted = torch.cat([scorer(tokens(batch)).argmax(1) for batch in self.test_x.split(128)]).tolist()
        gold = [line["tags"] for line in self.test]
        named = [[self.tags[i] for i in row[: len(tags)]] for row, tags in zip(predicted, gold, strict=True)]
        return 100 * f1_score(gold, named, zero_division=0)

    def train(self, model, data, groups, plugins):
        Naive(
            model=OnIds(model),
            optimizer=torch.optim.Adam(groups),
            train_mb_size=32,
            train_epochs=self.epochs,
            device=DEVICE,
            plugins=plugins,
            evaluator=EvaluationPlugin(loss_metrics(epoch=True), loggers=[]),
        ).train(stream([data]))
        model.eval()

    def run(self, row, seed):
        later, own = self.groups[1:], {key: value for key, value in ROWS[row].settings.items() if "." not in key}
        if seed:
            random.Random(seed).shuffle(later)
        lines = (line for group in (self.groups[0], *later) for line in group)
        self.tags = list(dict.fromkeys(tag for line in lines for tag in line["tags"]))
        steps = [self.examples(lines) for lines in (self.groups[0], *later)]
        datasets = [dataset(each.x.ids, each.y, 0) for each in steps]
        plugins = [ReplayPlugin(mem_size=round(0.07 * sum(map(len, steps))))] if row == "replay" else []
        model, copies = None, []
        for step, examples in enumerate(steps):
            data = datasets[step]
            if row == "joint":
                examples, data = Examples.cat(steps[: step + 1]), merged(datasets[: step + 1])
            if model is None or row == "joint":
                model = build_model("slots", ENCODER)
            elif "progmodel" in row:
                model = model if isinstance(model, Progressive) else Progressive(model)
                model.add_component(ProgModel.Settings(**own))
            elif row == "freeze":
                model.encoder.requires_grad_(False)
            model.to(DEVICE).grow(examples.to(DEVICE), examples.to(DEVICE))
            lr = LR * (own.get("lr_scale", 1) if step else 1)
            groups = [{"params": list(model.parameters()), "lr": lr}]
            if isinstance(model, Progressive):
                groups = model.parts()[-1].parameter_groups(LR, ProgModel.Settings(**own))
                groups.append({"params": [each for each in model.parameters() if not each.requires_grad]})
            self.train(model, data, groups, plugins)
            scorer = model.votes if row == "c-progmodel" and step else model
            if row == "ft-cp":
                copies.append((copy.deepcopy(model), examples.x.ids.unique().to(DEVICE)))

                def scorer(x):
                    return combined([each(x) for each, _ in copies], [torch.isin(x.ids, words) for _, words in copies])

            score = self.f1(scorer)
        return score
