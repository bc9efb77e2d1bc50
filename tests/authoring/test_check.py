from pathlib import Path

import pytest
from cells import strategy_file

import clnlu_bench
from clnlu_bench import ClnluError, registry
from clnlu_bench.authoring.examination import examine
from clnlu_bench.boards.source_code import StrategySource


def problems(strategy):
    findings = examine(StrategySource.find(str(strategy), Path()))
    assert findings
    return {f"{each.kind}: {each.check}": each.problem or each.note for each in findings if each.problem or each.note}


@pytest.mark.parametrize("name", registry.strategies())
def test_every_built_in_strategy_passes(name):
    assert problems(name) == {}


MISTAKES = {
    "learns": "def fit(self, learner): pass",
    "repeats under a seed": "def before_backward(self, learner, **_):\n"
    "    learner.loss *= numpy.random.default_rng().random()",
    "reports its size truly": "kept = []\ndef after_training_exp(self, learner, **_): self.kept.append(torch.ones(9))",
    "resumes": "def after_training_exp(self, learner, **_): self.numbers = (i for i in range(3))",
    "keeps to the fairness rules": "def after_training_exp(self, learner, **_): self.data = learner.train_data",
    "keeps a model that loads": "shift = range(0)\ndef after_training_exp(self, learner, **_): self.shift = range(1)\n"
    "def predict(self, model, x, t): return model(x).topk(2).indices[:, 1 - len(self.shift)]",
    "runs": "def fit(self, learner): learner.no_such_thing",
}


@pytest.mark.parametrize("check", MISTAKES)
def test_each_mistake_fails_its_check(tmp_path, check):
    path = strategy_file(tmp_path, f'works_with = ("classes",)\n{MISTAKES[check]}')
    findings = examine(StrategySource.find(str(path), Path()))
    assert check in [each.check for each in findings if each.problem]


@pytest.mark.parametrize(
    ("body", "note"),
    [
        ("def after_training_exp(self, learner, **_): self.chance = random.Random(1)", "cannot hold `self.chance`."),
        (
            "def after_training_exp(self, learner, **_): self.bias = learner.model.head.bias.data\n"
            "def before_train_dataset_adaptation(self, learner, **_): learner.is_base or self.bias.add_(1)",
            "",
        ),
    ],
)
def test_what_a_model_file_cannot_hold_is_named_and_still_resumes(tmp_path, body, note):
    findings = examine(StrategySource.find(str(strategy_file(tmp_path, f'works_with = ("classes",)\n{body}')), Path()))
    assert not any(each.problem for each in findings) and findings[-1].note.endswith(note)


def test_new_writes_a_short_file_and_never_overwrites(tmp_path):
    path = clnlu_bench.new("half-way", tmp_path)
    assert len(path.read_text().splitlines()) <= 40
    assert problems(path) == {}
    for name in ("half-way", "../up", "3d"):
        with pytest.raises(ClnluError):
            clnlu_bench.new(name, tmp_path)
