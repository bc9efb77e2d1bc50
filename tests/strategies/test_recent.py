"""KLDA, SEQ*, L2P and O-LoRA do what their papers say."""

import numpy as np
import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from clnlu_bench import ContinualModel
from clnlu_bench.authoring.tiny_streams import tiny_stream
from clnlu_bench.strategies.klda import Ensemble, Klda

FIRST, SECOND, THIRD = (each.train for each in tiny_stream("classes").experiences)


def test_klda_averages_the_probabilities_of_scikit_learns_discriminants_however_the_data_is_cut():
    torch.manual_seed(0)
    y = torch.arange(300) % 3
    points, tasks = torch.randn(300, 4) + y[:, None] / 2, torch.zeros(300).long()
    head = Ensemble(4, False, Klda.Settings(features=6, members=2, gamma=0.1, shrinkage=1e-9))
    for rows in torch.cat([(y < 2).nonzero(), (y == 2).nonzero()])[:, 0].split(70):
        head.grow(y[rows], tasks[rows])
        head.add(points[rows], y[rows])
    head.solve()
    lifted = [member.lift(points).double() for member in head.members]
    expected = [LinearDiscriminantAnalysis("lsqr").fit(each, y).predict_proba(each.numpy()) for each in lifted]
    assert head(points, tasks).exp().numpy() == pytest.approx(np.mean(expected, 0), abs=1e-3)


def test_klda_answers_with_a_label_of_the_task_however_far_the_utterance_lies():
    torch.manual_seed(0)
    y, head = torch.arange(8) // 2, Ensemble(4, True, Klda.Settings(features=50, members=2, gamma=1, shrinkage=1e-4))
    head.grow(y, y // 2)
    head.absorb(torch.randn(8, 4), y)
    assert set(head(torch.randn(40, 4), torch.ones(40).long()).argmax(1).tolist()) == {2, 3}


def learned(strategy, encoder, steps, **settings):
    model = ContinualModel.new("classes", strategy, {"encoder.name": encoder, "train.epochs": 3, **settings})
    states = []
    for data in steps:
        model.learn(data)
        states.append({name: each.clone() for name, each in model.learner.model.state_dict().items()})
    return model, states


def changed(before, after):
    return {name for name in before.keys() & after.keys() if not torch.equal(before[name], after[name])}


@pytest.mark.parametrize("base_stage", [False, True])
def test_a_closed_form_row_may_read_as_many_depths_as_accrue(tiny_bert, base_stage):
    _, [state] = learned("slda", tiny_bert, [FIRST], depths=2, base_stage=base_stage)
    assert state["head.weight"].shape == (2 * 48, 2)


def test_seq_star_moves_only_the_classifiers_of_new_and_future_labels(tiny_bert):
    _, (first, second) = learned("seq-star", tiny_bert, [FIRST, SECOND], rows=6, updates=5)
    assert changed(first, second) == {"head.weight", "head.is_old"}
    assert (first["head.weight"] != second["head.weight"]).any(1).tolist() == [False] * 2 + [True] * 4


def test_l2p_moves_only_the_prompts_that_it_chose_and_the_new_labels(tiny_bert):
    model, (first, second) = learned("l2p", tiny_bert, [FIRST, SECOND], chosen=1)
    assert changed(first, second) == {"keys", "prompts", "head.weight", "head.bias"}
    assert torch.equal(first["head.weight"], second["head.weight"][:2])
    chosen = set(model.learner.model.nearest(model.tokenize(SECOND))[1].flatten().tolist())
    moved = {
        number
        for number, pair in enumerate(zip(first["prompts"], second["prompts"], strict=True))
        if not torch.equal(*pair)
    }
    assert chosen <= moved < set(range(10))


@pytest.mark.parametrize("encoder", ["tiny_bert", "tiny_decoder"])
def test_o_lora_changes_each_map_at_low_rank_and_away_from_earlier_changes(request, encoder):
    def overlap(strength):
        options = {"rank": 2, "strength": strength, "lr": 0.01, "train.epochs": 40}
        model, states = learned("o-lora", request.getfixturevalue(encoder), [FIRST, SECOND, THIRD], **options)
        name, earlier = next(iter(model.learner.strategy.earlier.items()))
        change = states[2][f"{name}.base_layer.weight"] - states[1][f"{name}.base_layer.weight"]
        assert torch.linalg.matrix_rank(change, rtol=1e-3) == 2
        return (earlier[:2] @ earlier[2:].T).norm()

    assert overlap(5) < overlap(0) / 5
