"""Training on a GPU gives what plain code gives on a CPU."""

import pytest
import torch
from cells import experiment_of, records_of

from clnlu_bench import ClnluError
from clnlu_bench.models.numerics import precision


def trained(folder, strategy, **options):
    """The logits after three steps, without dropout, whose masks depend on the device."""
    experiment = experiment_of(folder, strategy, **options)
    model, device = experiment.model.learner.model, experiment.model.learner.device
    for layer in model.modules():
        if isinstance(layer, torch.nn.Dropout):
            layer.p = 0
    with precision("float32"):
        for _ in range(3):
            experiment.advance()
        model = experiment.model.learner.model
        x = model.encoder.tokenize([["add", "my", "alarm"]] if "slots" in options["scenario"] else ["add"])
        return model(x.to(device), torch.tensor([experiment.arrivals[2][0]])).cpu(), experiment.model.learner.clock


@pytest.mark.parametrize(
    ("scenario", "strategy", "transformer"),
    [
        *(
            ("demo-slots", name, False)
            for name in ("joint", "progmodel", "replay", "freeze", "accrue", "lwf", "er-ace")
        ),
        *(("demo-intents", name, False) for name in ("freeze", "mell")),
        *(("demo-intents", name, True) for name in ("replay", "mell")),
    ],
)
def test_a_gpu_trains_as_the_cpu_does(tmp_path, tiny_bert, scenario, strategy, transformer):
    settings = {
        "encoder.dropout": 0,
        "run.precision": "float32",
        "train.batch_size": 29,
        "train.lr": 1e-3,
        "train.epochs": 2,
        "train.clip": 1,
    }
    options = {"scenario": scenario, "settings": settings | ({"encoder.name": tiny_bert} if transformer else {})}
    logits, clock = trained(tmp_path, strategy, device="cuda", **options)
    expected, plain_clock = trained(tmp_path, strategy, device="cpu", **options)
    assert plain_clock.total_iterations == clock.total_iterations
    torch.testing.assert_close(logits, expected, atol=2e-3, rtol=0)


def test_a_loss_that_diverges_is_an_error(tmp_path):
    with pytest.raises(ClnluError, match="The loss became"):
        records_of(tmp_path, "finetune", device="cuda", settings={"train.lr": 1e37})


def test_the_dev_curve_of_a_frozen_encoder_is_the_cpus(tmp_path):
    curves, settings = [], {"encoder.dropout": 0, "run.precision": "float32", "train.epochs": 3}
    for device in ("cuda", "cpu"):
        experiment = experiment_of(tmp_path, "freeze", scenario="demo-intents", settings=settings, device=device)
        experiment.advance()
        experiment.advance()
        curves.append([each.figures["dev_score"] for each in experiment.results[0].epochs])
    assert curves[0] == pytest.approx(curves[1], abs=5)
