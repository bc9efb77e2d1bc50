"""What decides and prepares a capture. The captures themselves are in `tests/gpu`."""

import random

import pytest
import torch
from cells import course_of
from torch import nn

from clnlu_bench import Examples, capturable
from clnlu_bench.training.graphs import Shapes, blank, can_capture, fill
from clnlu_bench.training.learner import cross_entropy


@pytest.mark.parametrize("seed", range(10))
def test_shapes_are_few_hold_their_batches_and_are_no_wider_than_the_data(seed):
    chance, shapes, chosen = random.Random(seed), Shapes(29), set()
    for _ in range(500):
        count, width = chance.randint(25, 32), chance.randint(1, 29)
        rows, columns = shapes.choose(count, width)
        assert count <= rows and width <= columns <= 29
        chosen.add((rows, columns))
    assert chosen == {(32, 8), (32, 16), (32, 24), (32, 29)}


@pytest.mark.parametrize(
    ("scenario", "strategy"),
    [("demo-slots", "progmodel"), ("demo-slots", "ft-copies"), ("demo-intents", "mell"), ("demo-intents", "single")],
)
def test_filling_a_batch_up_leaves_its_loss_as_it_was(tmp_path, scenario, strategy):
    course = course_of(tmp_path, strategy, scenario=scenario)
    course.advance()
    course.advance()
    model, last = course.learner.model, course.lessons[1][-1]
    batch = course.standing.labels.encode(model.encoder, course.experiences[last].train[:5], last)
    filled = blank(batch, (8, batch.x.shape[1] + 3))
    fill(filled, Examples.cat([batch, batch])[1:9])
    fill(filled, batch)
    assert can_capture(model)
    torch.testing.assert_close(*(cross_entropy(model(each.x, each.t), each.y) for each in (filled, batch)))


def test_only_stock_and_declared_layers_without_hooks_or_batch_statistics_are_captured():
    @capturable
    class Declared(nn.Linear):
        pass

    class Derived(Declared):
        pass

    hooked = nn.Linear(1, 1)
    hooked.register_forward_hook(print)
    layers = [nn.Linear(1, 1), Declared(1, 1), Derived(1, 1), hooked, nn.BatchNorm1d(1)]
    assert [can_capture(nn.Sequential(layer)) for layer in layers] == [True, True, False, False, False]
