import pytest
from cells import experiment_of, records_of, strategy_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import clnlu_bench
from clnlu_bench.records.store import RecordFolder

NOTING = """
own_base = True
def before_backward(self, learner, **_):
    learner.log("<b>epoch", learner.epochs)
    learner.log("loss", 2 * learner.loss)
def after_training_exp(self, learner, **_): learner.log("at_the_end", 7)
"""
SHORT = {"train.epochs": 3, "train.patience": 0}


def test_each_epoch_has_its_loss_its_dev_score_and_the_strategys_own_figures(tmp_path):
    experiment = experiment_of(tmp_path, str(strategy_file(tmp_path, NOTING)), scenario="demo-classes", settings=SHORT)
    experiment.advance()
    figures = [each.figures for each in experiment.results[0].epochs]
    assert [each["<b>epoch"] for each in figures] == [0, 1, 2]
    assert [2 * each["loss"] for each in figures] == [each["own_loss"] for each in figures]
    assert [each.get("at_the_end") for each in figures] == [None, None, 7]
    dev = experiment.experiences[0].dev
    assert figures[-1]["dev_score"] == pytest.approx(
        experiment.model.problem.score(dev, experiment.model.frames(dev))["accuracy"]
    )


def test_a_strategy_that_cannot_be_scored_between_epochs_trains_on_and_is_told_why_once(tmp_path, caplog):
    body = """
    own_base = True
    def after_training_epoch(self, learner, **_): self.labels, learner.labels = learner.labels, None
    def before_training_epoch(self, learner, **_): learner.labels = learner.labels or self.labels
    after_training_exp = before_training_epoch
    """
    experiment = experiment_of(tmp_path, str(strategy_file(tmp_path, body)), scenario="demo-classes", settings=SHORT)
    experiment.advance()
    assert [set(each.figures) for each in experiment.results[0].epochs] == [{"loss"}] * 3
    assert caplog.text.count("no further dev scores") == 1 and "TypeError" in caplog.text


@pytest.mark.parametrize("strategy", ["finetune", "freeze"])
def test_the_dev_curve_changes_no_result(tmp_path, strategy):
    runs = [records_of(tmp_path / str(on), strategy, settings=SHORT | {"run.dev_curve": on}) for on in (True, False)]
    assert runs[0][0].slices == runs[1][0].slices


def test_a_figure_noted_before_the_shared_base_stays_with_its_row(tmp_path, empty_cache):
    noting = strategy_file(tmp_path, 'def before_training_exp(self, learner, **_): learner.log("private", 7)')
    for strategy, expected in ((str(noting), 7), ("finetune", None)):
        experiment = experiment_of(tmp_path, strategy, settings=SHORT)
        experiment.advance()
        assert [each.figures.get("private") for each in experiment.results[0].epochs] == [None, None, expected]


def test_a_run_keeps_draws_and_sends_its_curves_also_from_a_shared_base(tmp_path, monkeypatch, empty_cache):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    choices = {"scenarios": ["demo-slots"], "strategies": ["ft", "replay"], "seeds": [0], "settings": SHORT}
    result = clnlu_bench.run("demo", **choices, out=tmp_path / "run", jobs=1, log_to=["tensorboard", "wandb"])
    first, second = map(RecordFolder(result.folder).curves, result.records)
    assert len(first) == 3 * len(result.records[0].steps) and first[:3] == second[:3] and first[3] != second[3]

    sent = EventAccumulator(str(result.folder / "tensorboard/demo/demo-slots/ft/seed0-test-cpu")).Reload()
    assert [each.value for each in sent.Scalars("loss")] == pytest.approx([each.figures["loss"] for each in first])
    assert [each.step for each in sent.Scalars("step/slot_f1")] == list(range(3, len(first) + 1, 3))
    runs = list(result.folder.rglob("*.wandb"))
    assert len(runs) == 2 and all(b"dev_score" in each.read_bytes() for each in runs)

    site = clnlu_bench.report(result.folder, tmp_path / "site").parent
    assert {"epochs-loss.svg", "epochs-dev_score.svg"} <= {each.name for each in site.rglob("*.svg")}
