import copy
from types import SimpleNamespace

import pytest
import torch
from avalanche.training import Naive
from cells import experiment_of, records_of, tokens
from torch import nn

import clnlu_bench
from clnlu_bench import IMPOSSIBLE, Buffer, Examples, Head, Model, TaskHeads, problem_named
from clnlu_bench.boards.board import Row
from clnlu_bench.models.growing import RowTable
from clnlu_bench.training.batches import Batches
from clnlu_bench.training.curves import Curves
from clnlu_bench.training.dev_scoring import DevScorer
from clnlu_bench.training.early_stopping import EarlyStopping
from clnlu_bench.training.optimizer import RowAdam


@pytest.mark.parametrize("clip", [0, 0.1])
def test_row_adam_equals_plain_adam(clip):
    torch.manual_seed(0)
    ours = nn.Sequential(RowTable(50, 4), nn.Linear(4, 1))
    plain = copy.deepcopy(ours)
    optimizers = (
        RowAdam(ours, [{"params": list(ours.parameters()), "lr": 0.1}], clip),
        torch.optim.Adam(plain.parameters(), 0.1),
    )
    for step in range(12):
        x = torch.randint(0, 40, (3, 2))
        for model, optimizer in zip((ours, plain), optimizers, strict=True):
            (model if step == 5 else optimizer).zero_grad()  # plugins may clear gradients their own way
            model(x).square().sum().backward()
            if clip and model is plain:
                nn.utils.clip_grad_norm_(plain.parameters(), clip)
            optimizer.step()
    torch.testing.assert_close(ours.state_dict(), plain.state_dict(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("like_lengths", [True, False])
def test_an_epoch_has_each_example_once_and_one_task_a_batch(like_lengths):
    torch.manual_seed(1)
    x = (torch.arange(9) < torch.randint(1, 10, (200, 1))).long()
    loader = Batches(Examples(tokens(x), torch.arange(200), torch.randint(0, 3, (200,))), 7, like_lengths)
    batches = list(loader)
    assert len(batches) == len(loader)
    assert torch.cat([y for _, y, _ in batches]).sort().values.tolist() == list(range(200))
    for batch, y, t in batches:
        assert len(y) <= 7 and len(t.unique()) == 1 and batch.ids.sum(1).equal(x[y].sum(1))


def test_the_reservoir_holds_every_example_equally_often():
    torch.manual_seed(0)
    kept, stream = torch.zeros(40), Examples(tokens(torch.ones(40, 1).long()), torch.arange(40), torch.zeros(40))
    experiences = stream[:4], stream[4:30], stream[30:]
    for _ in range(1500):
        buffer = Buffer()
        for each in experiences:
            buffer.offer(each, 8)
        assert len(buffer.examples.y.unique()) == 8
        kept[buffer.examples.y] += 1
    assert (kept / 1500 - 8 / 40).abs().max() < 0.04


def test_task_heads_are_a_linear_layer_for_each_task():
    heads = TaskHeads(2)
    heads.grow(torch.tensor([0, 1]), torch.tensor([0, 0]))
    heads.grow(torch.tensor([3, 1, 2]), torch.tensor([1, 1, 1]))
    heads.table.weight.data = torch.tensor([[1.0, 0, 0], [0, 1, 0], [1, 1, 1], [2, 0, -1], [0, 0, 7]])
    logits = heads(torch.tensor([[3.0, 5], [3, 5]]), torch.tensor([1, 0]))
    assert logits.tolist() == [[IMPOSSIBLE, 9, 5, 7], [3, 5, IMPOSSIBLE, IMPOSSIBLE]]


class Threshold(Model):
    def __init__(self):
        super().__init__(None, Head())
        self.cut = nn.Parameter(torch.zeros(()))

    def forward(self, x, t):
        return torch.stack([self.cut - x.ids[:, 0], x.ids[:, 0] - self.cut], 1)


def test_early_stopping_waits_and_restores_the_best_epoch():
    dev = Examples(tokens(torch.tensor([[1], [2], [3], [4]])), torch.tensor([0, 0, 1, 1]), torch.zeros(4).long())
    model, setup = Threshold(), SimpleNamespace(problem=problem_named("classes"))
    learner = SimpleNamespace(model=model, setup=setup, dev_data=dev, labels=["low", "high"], curves=Curves())
    stopping, verdicts = EarlyStopping(model, patience=2), []
    for cut in (0, 2.1, 2.5, 2.9, 9):
        model.cut.data.fill_(cut)
        stopping.consider(DevScorer(learner).quality())
        verdicts.append(stopping.is_due)
    stopping.restore_best()
    assert (verdicts, model.cut.item()) == ([False, False, False, False, True], 2.5)


def test_a_frozen_encoder_runs_once_for_a_step_however_many_epochs(tmp_path, monkeypatch):
    experiment = experiment_of(
        tmp_path, "freeze", scenario="demo-intents", settings={"train.epochs": 9, "run.dev_curve": False}
    )
    experiment.advance()
    experiment.advance()
    encoder, encoded = type(experiment.model.learner.model.encoder), []
    encode = encoder.encode
    monkeypatch.setattr(encoder, "encode", lambda self, x: encoded.append(len(x)) or encode(self, x))
    experiment.advance()
    assert encoded == [60, 24]  # the new task's training data, then its slice; old slices are remembered


@pytest.mark.parametrize(
    ("plugin", "settings", "category"),
    [
        ("ReplayPlugin", {"mem_size": 30}, "rehearsal"),
        ("GDumbPlugin", {"mem_size": 30}, "rehearsal"),
        ("EWCPlugin", {"ewc_lambda": 1000}, "rehearsal-free"),
        ("MASPlugin", {"lambda_reg": 10}, "rehearsal-free"),
    ],
)
@pytest.mark.parametrize("scenario", ["demo-slots", "demo-intents"])
def test_a_stock_avalanche_plugin_is_a_row(tmp_path, scenario, plugin, settings, category):
    row = Row(strategy=f"avalanche.training.plugins.{plugin}", settings=settings)
    plain, stock = records_of(tmp_path, "finetune", row, scenario=scenario)
    assert stock.category == category
    assert (stock.steps[-1].stored_examples > 0) == (category == "rehearsal")
    assert stock.steps[-1].model_mb > plain.steps[-1].model_mb
    assert stock.slices != plain.slices


@pytest.mark.filterwarnings("ignore:No loggers")
def test_stock_avalanche_trains_on_a_scenario():
    torch.manual_seed(0)
    model = clnlu_bench.build_model("classes", clnlu_bench.EncoderSettings(name="textcnn", vectors="random"))
    benchmark = clnlu_bench.avalanche_benchmark("demo-classes", model.encoder)
    network = nn.Sequential(model.encoder, nn.Linear(model.encoder.size, len(benchmark.labels)))
    optimizer = torch.optim.Adam(network.parameters())
    Naive(model=network, optimizer=optimizer, train_mb_size=16, train_epochs=5, evaluator=None).train(
        benchmark.train_stream[0]
    )
    test = clnlu_bench.from_dataset(benchmark.test_stream[0].dataset)
    assert len(benchmark.train_stream) == 4
    assert (network.eval()(test.x).argmax(1) == test.y).float().mean() > 0.9
