import os
import subprocess
import sys

import pytest
import torch
from cells import records_of, strategy_file

from clnlu_bench import ClnluError, ContinualModel, Frame, Utterance, load_model, registry
from clnlu_bench.settings import flatten


def demo(name):
    scenario = registry.scenario(name)
    return scenario.build(scenario.settings())


@pytest.mark.parametrize("scenario", ["demo-slots", "demo-intents"])
def test_a_kept_transformer_gives_the_recorded_predictions(tmp_path, tiny_bert, scenario):
    settings = {"encoder.name": tiny_bert}
    (record,) = records_of(tmp_path, "finetune", scenario=scenario, settings=settings, keep_model=True)
    model = load_model(tmp_path)
    for experience, result in zip(demo(scenario).experiences, record.slices, strict=True):
        predicted = model.predict([each.text for each in experience.test], task=experience.name)
        names = [[record.labels[label] for label in labels] for labels in result.predictions]
        assert predicted == (names if scenario == "demo-slots" else [name for (name,) in names])
    assert str(tmp_path) not in record.model_dump_json() and tiny_bert not in record.model_dump_json()


def test_a_tagger_takes_words_that_it_never_saw(tmp_path):
    records_of(tmp_path, "progmodel", keep_model=True)
    model = load_model(tmp_path)
    assert model.words("Book Zanzibar, please") == ["Book", "Zanzibar", ",", "please"]
    assert [len(tags) for tags in model.predict(["Book Zanzibar, please", ["new york"]])] == [4, 1]
    assert model.predict([]) == []


def test_misuse_and_damage_get_clear_errors(tmp_path):
    records_of(tmp_path, "mell", scenario="demo-intents", keep_model=True)
    model = load_model(tmp_path)
    with pytest.raises(ClnluError, match="Unknown task"):
        model.predict(["add an alarm"])
    with pytest.raises(ClnluError, match="list of texts"):
        model.predict("add an alarm", task="task-1")
    (path,) = tmp_path.rglob("*.safetensors")
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ClnluError, match="Cannot read the model"):
        load_model(path)


SMALL = {"encoder": {"name": "attrnn", "vectors": "random", "vector_size": 8, "hidden_size": 8}, "train.epochs": 2}
LEARN_ON = """
import sys
from clnlu_bench import ContinualModel, registry
model, last = ContinualModel.load(sys.argv[1]), registry.scenario("demo-slots").stream({}).experiences[-1]
model.learn(last.train, last.dev)
model.save(sys.argv[2])
"""


@pytest.mark.parametrize("strategy", ["derpp", "joint"])
def test_a_saved_model_learns_on_in_another_process_as_a_boards_cell_does(tmp_path, strategy):
    """That process has never read the stored utterances' words."""
    model = ContinualModel.new("slots", strategy, SMALL)
    for experience in demo("demo-slots").experiences[:-1]:
        model.learn(experience.train, experience.dev)
    model.save(tmp_path / "old")
    threads = os.environ | {"OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-c", LEARN_ON, tmp_path / "old", tmp_path / "new"], check=True, env=threads)
    settings = flatten(SMALL) | {"encoder.dropout": 0.5, "train.batch_size": 64, "train.lr": 2e-3}
    records_of(tmp_path / "run", strategy, settings=settings, keep_model=True)
    chained, whole = (load_model(tmp_path / name).learner.model.state_dict() for name in ("new", "run"))
    torch.testing.assert_close(chained, whole, atol=1e-4, rtol=0)


def test_what_a_file_cannot_hold_is_named_and_no_pickle_takes_its_place(tmp_path, caplog):
    body = """
    def after_training_exp(self, learner, **_):
        self.chance, self.plain = random.Random(1), {(1, "a"): [numpy.arange(3), {numpy.float32(2.5), None}]}
        self.tied = learner.model.encoder.embedding.vocabulary.numbers
    """
    path = strategy_file(tmp_path, body)
    records_of(tmp_path, path, keep_model=True)
    assert "cannot hold self.chance, self.tied." in caplog.text
    assert b"Random" not in next(tmp_path.rglob("*.safetensors")).read_bytes()
    model = load_model(tmp_path, strategy=str(path))
    numbers, rest = model.learner.strategy.plain[1, "a"]
    assert (numbers.tolist(), rest) == ([0, 1, 2], {2.5, None})
    assert len(model.frames(["book a room"])[0].tags) == 3
    with pytest.raises(ClnluError, match=r"lacks self\.chance"):
        model.learn(demo("demo-slots").experiences[0].train)


def test_unusable_data_is_refused_and_leaves_the_model_as_it_was():
    model, good = (
        ContinualModel.new("tasks", "finetune", SMALL),
        [Utterance("wake me", "alarm"), Utterance("hi", "greet")],
    )
    with pytest.raises(ClnluError, match="learned nothing"):
        model.frames(["hi"], task="a")
    model.learn({"a": good})
    refused = {
        "by task": (good,),
        "by task: ": ({0: good},),
        "that are text": ({"b": [Utterance("this", 7)]},),
        "learned already": ({"a": good},),
        "no training utterances": ({"b": []},),
        "'b' has dev data": ({"c": good}, {"b": good}),
        "'and this' needs 1 labels": ({"b": [Utterance("this", "new"), Utterance("and this")]},),
    }
    for message, data in refused.items():
        with pytest.raises(ClnluError, match=message):
            model.learn(*data)
    assert (model.labels, model.tasks) == (["alarm", "greet"], ["a"])
    assert model.frames(["wake me"], task="a") == [Frame("alarm")]


def test_a_strategy_that_takes_tokens_for_a_tensor_is_told_so(tmp_path):
    path = strategy_file(tmp_path, "def label_scores(self, model, x, t):\n    return model(x) * (x != 0)")
    with pytest.raises(ClnluError, match=r"`mask`.*mine\.py, line 6"):
        records_of(tmp_path, path)


def test_a_model_whose_step_failed_is_neither_used_nor_saved(tmp_path):
    model = ContinualModel.new("tasks", "replay", SMALL | {"train.lr": 1e37, "train.epochs": 9})
    data = {"a": [Utterance("wake me", "alarm"), Utterance("hi", "greet")]}
    with pytest.raises(ClnluError, match="The loss became"):
        model.learn(data)
    for use in (lambda: model.learn(data), lambda: model.save(tmp_path / "model")):
        with pytest.raises(ClnluError, match="stopped halfway"):
            use()
    assert not any(tmp_path.iterdir())


def test_tags_that_never_begin_with_b_are_learned():
    model = ContinualModel.new("slots", "finetune", SMALL | {"train.epochs": 30, "train.lr": 0.03})
    model.learn([Utterance("to new york", tags=["O", "I-city", "I-city"])])
    assert model.predict(["to new york"]) == [["O", "I-city", "I-city"]]


def test_layers_and_hooks_as_the_first_release_allowed_them(tmp_path):
    preamble = """
from clnlu_bench import LabelHead, Model
class Wrapped(torch.nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner
    def grow(self, y, t): self.inner.grow(y, t)
    def forward(self, features, t): return self.inner(features)
"""
    body = """
    def build_model(self, learner):
        model = super().build_model(learner)
        model.head, model.decoder = Wrapped(model.head), torch.nn.Identity()
        return model
    def before_backward(self, learner, **_):
        learner.mb_y.view(-1)
    """
    plain, own = records_of(tmp_path, "finetune", strategy_file(tmp_path, body, preamble=preamble))
    assert own.slices == plain.slices


def test_learning_tasks_apart_needs_known_tasks(tmp_path):
    with pytest.raises(ClnluError, match="needs a problem with known tasks"):
        records_of(tmp_path, strategy_file(tmp_path, "per_task = True"), scenario="demo-classes")
