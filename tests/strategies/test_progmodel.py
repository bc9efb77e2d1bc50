import math

import torch
from cells import examples_of, experiment_of

from clnlu_bench import Examples
from clnlu_bench.boards.board import Row
from clnlu_bench.strategies._engines import combined
from clnlu_bench.strategies.progmodel import context_gate

ROW = Row(strategy="progmodel", settings={"hidden_size": 4})


def test_the_gate_by_hand():
    # V h̃ = (0, ln 3, −ln 3), whose sigmoid is (1/2, 3/4, 1/4).
    v, earlier = torch.tensor([[2.0, -1], [1, 0], [1, -1]]), math.log(3) * torch.tensor([1.0, 2])
    gated = context_gate(torch.tensor([0.1, -0.25, 1]), v @ earlier)
    torch.testing.assert_close(gated, torch.tensor([0.6, 0.5, 1.25]))


def test_c_ide_by_hand():
    """Four words, known to both components, to the first, to the second, and to neither."""
    first, second = torch.tensor([0.9, 0.1]), torch.tensor([0.1, 0.3, 0.6])
    logits = [each.log()[None, :, None].expand(1, -1, 4) for each in (first, second)]
    knows = [torch.tensor([[True, True, False, False]]), torch.tensor([[True, False, True, False]])]
    expected = torch.tensor([[1.0, 0.4, 0.6], [0.9, 0.1, 0], [0.1, 0.3, 0.6], [1.0, 0.4, 0.6]])
    torch.testing.assert_close(combined(logits, knows)[0].T, expected)


def test_earlier_components_stay_bit_identical(tmp_path):
    experiment, before = experiment_of(tmp_path, ROW, settings={"run.precision": "bfloat16"}), {}
    while not experiment.finished:
        experiment.advance()
        now = {name: tensor.clone() for name, tensor in experiment.model.learner.model.state_dict().items()}
        assert now.keys() > before.keys()
        assert all(now[name].equal(tensor) for name, tensor in before.items())
        before = now
    assert before["components.1.widen.weight"].any()


def test_a_component_keeps_its_own_words_only(tmp_path):
    experiment = experiment_of(tmp_path, ROW)
    while not experiment.finished:
        experiment.advance()
    sizes = [len(part.embedding.weight) for part in experiment.model.learner.model.components]
    assert sizes == [len({word for u in each.train for word in u.tokens}) for each in experiment.experiences[1:]]


def test_a_new_component_inherits_and_so_starts_as_the_model_before_it(tmp_path):
    experiment = experiment_of(tmp_path, ROW, settings={"train.epochs": 6})
    experiment.advance()
    learner, base = experiment.model.learner, experiment.model.learner.model
    new = examples_of(experiment.model, experiment.experiences[1].train)
    expected = base(new.x)
    learner.strategy.expand(learner)
    learner.model.grow(new, Examples.cat([new]))
    (component,) = learner.model.components
    torch.testing.assert_close(component.attention.state_dict(), base.encoder.attention.state_dict())
    torch.testing.assert_close(
        component.embedding(new.x.ids, base.encoder.vectors(new.x.ids)), base.encoder.embed(new.x.ids)
    )
    actual = learner.model.eval()(new.x)[:, : expected.shape[1]]
    assert (actual - expected).abs().max() < 0.03 * expected.abs().max()
