"""A first step that is cut short goes on from its last epoch."""

import time

import pytest
from cells import outcome, records_of, strategy_file

from clnlu_bench import ClnluError, Learner, cache, clear_cache
from clnlu_bench.boards.board import Row

EPOCHS, CUT_AFTER, PAUSE = 6, 4, 0.2


@pytest.fixture
def epochs_run(monkeypatch, empty_cache):
    """The number of each epoch that first steps have trained. The power fails once, after `CUT_AFTER`."""
    monkeypatch.setattr(cache, "CHECKPOINT_SECONDS", 0)
    training_epoch, numbers = Learner.training_epoch, []

    def counted(learner):
        if learner.steps_done == 0:
            numbers.append(learner.epochs)
            if len(numbers) == CUT_AFTER + 1:
                raise ClnluError("power cut")
            time.sleep(PAUSE * (len(numbers) <= CUT_AFTER))
        training_epoch(learner)

    monkeypatch.setattr(Learner, "training_epoch", counted)
    return numbers


@pytest.mark.parametrize(
    ("row", "scenario", "transformer"),
    [
        ("finetune", "demo-slots", False),
        ("mell", "demo-intents", True),
        (Row(strategy="joint", settings={"train.at_once": True}), "demo-classes", True),
    ],
)
def test_it_ends_as_an_unbroken_step_does(tmp_path, tiny_bert, epochs_run, row, scenario, transformer):
    settings = {"train.epochs": EPOCHS, "train.patience": EPOCHS} | ({"encoder.name": tiny_bert} if transformer else {})
    with pytest.raises(ClnluError, match="power cut"):
        records_of(tmp_path / "broken", row, scenario=scenario, settings=settings)
    (resumed,) = records_of(tmp_path / "broken", row, scenario=scenario, settings=settings)
    assert epochs_run == [0, 1, 2, 3, 4, 4, 5]
    assert resumed.steps[0].train_seconds >= CUT_AFTER * PAUSE
    clear_cache()
    assert outcome(resumed) == outcome(*records_of(tmp_path / "unbroken", row, scenario=scenario, settings=settings))


def test_a_step_whose_hooks_act_within_its_epochs_starts_over(tmp_path, epochs_run):
    body = "own_base = True\ndef after_training_epoch(self, learner, **_):\n    learner.model.head.bias.data *= 2"
    path, settings = strategy_file(tmp_path, body), {"train.epochs": EPOCHS}
    with pytest.raises(ClnluError, match="power cut"):
        records_of(tmp_path, path, settings=settings)
    records_of(tmp_path, path, settings=settings)
    assert epochs_run == [0, 1, 2, 3, 4, *range(EPOCHS)]
