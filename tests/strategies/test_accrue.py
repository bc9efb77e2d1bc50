from dataclasses import replace
from itertools import product

import pytest
import torch
from cells import examples_of, experiment_of, records_of
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from torch import nn

from clnlu_bench import ContinualModel, Utterance, by_position
from clnlu_bench.boards.board import Row
from clnlu_bench.data.relabelling import Relabelling
from clnlu_bench.strategies._moments import matrix
from clnlu_bench.strategies._recursive import RecursiveHead, TurnedFeatures


def test_the_recursive_head_equals_ridge_regression_on_all_data():
    torch.manual_seed(0)
    head = RecursiveHead(6, False, features=200, gamma=1, ridge=0.3)
    y = torch.arange(4).repeat_interleave(30)
    points = torch.randn(120, 6) + torch.randn(4, 6)[y]
    for features, labels in zip(points.split(25), y.split(25), strict=True):
        head.absorb(features, labels)
    assert head.inverse_moment.shape == (200 * 201 // 2,)
    lifted = head.lift(points)
    expected = Ridge(0.3, fit_intercept=False).fit(lifted, nn.functional.one_hot(y)).predict(lifted)
    torch.testing.assert_close(head(points, None), torch.tensor(expected).float(), atol=1e-3, rtol=0)


@pytest.mark.parametrize("size", [5, 6001])
def test_the_features_give_the_gaussian_kernel(size):
    torch.manual_seed(0)
    points = nn.functional.normalize(torch.randn(8, size) + torch.randn(size))
    lifted = TurnedFeatures(size, 5000, gamma=0.7)(points)
    assert (lifted @ lifted.T).numpy() == pytest.approx(rbf_kernel(points, gamma=0.7), abs=0.05)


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


def test_a_word_is_held_by_how_often_it_has_been_met():
    moved = {}
    for hold in (0, 1000):
        model = tagger("slots", hold=hold)
        model.learn(MUSIC)
        encoder, ids = model.learner.model.encoder, model.tokenize([["play", "ring", "ann", "bo"]]).ids
        before = encoder.embed(ids)[0]
        model.learn(MUSIC[:1] + CALLS)
        moved[hold] = (encoder.embed(ids)[0] - before).norm(dim=1)
    counts = model.learner.strategy.moments["encoder.embedding"][encoder.embedding.vocabulary(ids)[1][0]]
    assert counts.tolist() == [9, 8, 3, 2]
    assert moved[1000][0] < moved[0][0] / 3 and moved[1000][0] < moved[1000][1] / 3


def test_holding_forgets_less_and_stores_nothing(tmp_path):
    rows = (Row(strategy="accrue", settings={"hold": hold}) for hold in (0, 3))
    free, held = records_of(tmp_path, *rows, settings={"train.epochs": 8})
    assert held.slices[0].scores[2]["slot_f1"] > free.slices[0].scores[2]["slot_f1"] + 2
    assert held.steps[-1].stored_examples == 0


@pytest.mark.parametrize("scenario", ["demo-slots", "demo-intents"])
def test_it_learns_with_a_transformer(tmp_path, tiny_bert, scenario):
    settings = {"encoder.name": tiny_bert, "train.epochs": 4}
    (record,) = records_of(
        tmp_path, Row(strategy="accrue", settings={"features": 500}), scenario=scenario, settings=settings
    )
    assert min(record.slices[0].scores[record.steps[0].step].values()) > 80


def test_on_frames_it_starts_from_the_shared_base_and_ends_above_fine_tuning(tmp_path, tiny_bert):
    rows, settings = (Row(strategy="accrue", settings={"features": 500}), "finetune"), {"encoder.name": tiny_bert}
    ours, plain = records_of(tmp_path, *rows, scenario="demo-frames", settings=settings | {"train.epochs": 4})
    assert ours.steps[0].scores["slot_f1"] == plain.steps[0].scores["slot_f1"]
    assert ours.steps[-1].scores["accuracy"] > plain.steps[-1].scores["accuracy"] + 20


def said(pattern, intent=None, **values):
    """Each word in braces is a slot of that name."""
    made = []
    for chosen in product(*values.values()):
        filled = dict(zip(values, chosen, strict=True))
        tags = tuple(f"B-{word[1:-1]}" if word[0] == "{" else "O" for word in pattern.split())
        made.append(Utterance(text := pattern.format(**filled), intent, tuple(text.split()), tags))
    return made


def tagger(problem, **settings):
    sizes = {"vector_size": 32, "hidden_size": 16, "dropout": 0, "name": "attrnn", "vectors": "random"}
    return ContinualModel.new(
        problem, "accrue", {"encoder": sizes, "train.epochs": 40, "train.lr": 0.02, "features": 400} | settings
    )


NAMES = ["ann", "bo", "cy", "di", "ed", "flo", "gus", "hal"]
MUSIC = said("play some songs by {artist}", "play", artist=NAMES)
CALLS = said("ring up my friend {who}", "call", who=NAMES)


@pytest.mark.parametrize("problem", ["slots", "frames"])
def test_a_word_keeps_another_tag_in_each_domain_and_familiar_data_opens_none(tmp_path, problem):
    model = tagger(problem)
    for data in (MUSIC * 3, CALLS * 3, MUSIC + CALLS):
        model.learn(data)
    model.save(tmp_path / "model.safetensors")
    assert len(model.learner.model.offsets) == 2
    assert set(model.problem.score(MUSIC + CALLS, ContinualModel.load(tmp_path).frames(MUSIC + CALLS)).values()) == {
        100
    }


def test_slots_that_new_data_leaves_unmarked_are_kept_also_if_dev_data_had_the_new_type():
    whole = said("tell {who} on {day}", who=NAMES, day=["monday", "friday", "sunday"])
    model = tagger("slots")
    for kept in ("B-who", "B-day"):
        train = [replace(u, tags=tuple(tag if tag == kept else "O" for tag in u.tags)) for u in whole]
        model.learn(train, whole[:1])
    assert model.predict(whole) == [list(each.tags) for each in whole]


def test_a_step_of_new_slot_types_leaves_the_earlier_tags_rows_and_the_words_as_they_were():
    whole = said("tell {who} on {day}", who=NAMES, day=["monday", "friday"])
    model, states = tagger("slots"), []
    for kept in ("B-who", "B-day"):
        model.learn([replace(u, tags=tuple(tag if tag == kept else "O" for tag in u.tags)) for u in whole])
        network = model.learner.model
        states.append((matrix(network.head)[:2].detach(), network.encoder.embedding.weight.detach().clone()))
    assert sorted(model.labels[:2]) == ["B-who", "O"] and all(map(torch.equal, *states))


@pytest.mark.parametrize("problem", ["slots", "frames"])
def test_a_new_slot_type_wins_words_that_an_earlier_one_would_claim(problem):
    model, bare = tagger(problem), said("book a flight now please", "fly")
    to, away = (
        said("book a flight to {goal}", "fly", goal=NAMES),
        said("book a flight from {start}", "fly", start=NAMES),
    )
    model.learn(to * 3 + bare * 8)
    model.learn(away * 3 + bare * 30)
    assert len(model.learner.model.offsets) == 1
    assert model.problem.score(to + away, model.frames(to + away))["slot_f1"] == 100


def test_a_new_slot_type_can_take_the_words_of_a_retired_one():
    model, sung = tagger("frames"), said("play some songs by {singer}", "play", singer=NAMES)
    model.learn(MUSIC * 3)
    model.relabel(Relabelling.parse([], ["artist"], ["artist", "play"]))
    model.learn(sung * 3)
    assert model.problem.score(sung, model.frames(sung))["slot_f1"] == 100


QUEUED = said("queue some songs by {artist}", "queue", artist=NAMES)
DATED = said("play some songs by {artist} on {day}", "play", artist=NAMES, day=["monday"])


@pytest.mark.parametrize(
    ("renames", "last"),
    [
        pytest.param([], MUSIC * 3 + QUEUED * 2, id="a new intent in a familiar step"),
        pytest.param([], QUEUED * 3 + DATED * 2, id="an old intent's new slot beside a new domain"),
        pytest.param(["call=play"], [replace(each, intent="play") for each in CALLS] * 3, id="merged domains"),
    ],
)
def test_an_utterance_is_tagged_in_the_domain_that_it_was_trained_in(renames, last):
    model = tagger("frames")
    model.learn(MUSIC * 3)
    model.learn(CALLS * 3)
    model.relabel(Relabelling.parse(renames, [], ["call", "play"]))
    model.learn(last)
    assert model.problem.score(last, model.frames(last))["frame_accuracy"] == 100
