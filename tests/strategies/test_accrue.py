import pytest
import torch
from cells import examples_of, experiment_of, records_of
from sklearn.linear_model import Ridge
from torch import nn

from clnlu_bench import by_position
from clnlu_bench.boards.board import Row
from clnlu_bench.strategies._moments import matrix
from clnlu_bench.strategies.accrue import Accrue, RecursiveHead


def test_the_recursive_head_equals_ridge_regression_on_all_data():
    torch.manual_seed(0)
    head = RecursiveHead(6, False, Accrue.Settings(features=200, ridge=0.3))
    y = torch.arange(4).repeat_interleave(30)
    points = torch.randn(120, 6) + torch.randn(4, 6)[y]
    for features, labels in zip(points.split(25), y.split(25), strict=True):
        head.grow(labels, labels)
        head.add(head.lift(features), labels)
    lifted = head.lift(points)
    expected = Ridge(0.3, fit_intercept=False).fit(lifted, nn.functional.one_hot(y)).predict(lifted)
    torch.testing.assert_close(head(points, None), torch.tensor(expected).float(), atol=1e-3, rtol=0)


def test_the_moments_give_the_squared_change_of_outputs_on_earlier_data(tmp_path):
    experiment = experiment_of(tmp_path, "accrue")
    experiment.advance()
    model = experiment.model.learner.model
    old = examples_of(experiment.model, experiment.experiences[0].train)
    before, anchor = by_position(model(old.x), old.y)[0], matrix(model.head)
    model.head.weight.data += torch.randn_like(model.head.weight)
    model.head.bias.data += 1
    change = matrix(model.head) - anchor
    measured = (by_position(model(old.x), old.y)[0] - before).square().sum()
    assert (change @ experiment.model.learner.strategy.moments["head"] @ change.T).trace().item() == pytest.approx(
        measured.item(), rel=1e-3
    )


def test_holding_forgets_less_and_stores_nothing(tmp_path):
    rows = (Row(strategy="accrue", settings={"hold": hold}) for hold in (0, 3))
    free, held = records_of(tmp_path, *rows, settings={"train.epochs": 8})
    assert held.slices[0].scores[2]["slot_f1"] > free.slices[0].scores[2]["slot_f1"] + 20
    assert held.steps[-1].stored_examples == 0


@pytest.mark.parametrize("scenario", ["demo-slots", "demo-intents"])
def test_it_learns_with_a_transformer(tmp_path, tiny_bert, scenario):
    settings = {"encoder.name": tiny_bert, "train.epochs": 4}
    (record,) = records_of(
        tmp_path, Row(strategy="accrue", settings={"features": 500}), scenario=scenario, settings=settings
    )
    assert min(record.slices[0].scores[record.steps[0].step].values()) > 80
