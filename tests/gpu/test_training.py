"""Training on a GPU, with graphs or without, gives what plain code gives on a CPU."""

import pytest
import torch
from cells import course_of, records_of, strategy_file

from clnlu_bench import ClnluError
from clnlu_bench.models.numerics import precision


def trained(folder, strategy, **options):
    """The logits after three lessons, without dropout, whose masks depend on the device."""
    course = course_of(folder, strategy, **options)
    model, device = course.learner.model, course.learner.device
    for layer in model.modules():
        if isinstance(layer, torch.nn.Dropout):
            layer.p = 0
    with precision("float32"):
        for _ in range(3):
            course.advance()
        model = course.learner.model
        x = model.encoder.tokenize([["add", "my", "alarm"]] if "slots" in options["scenario"] else ["add"])
        return model(x.to(device), torch.tensor([course.lessons[2][0]])).cpu(), course.learner.clock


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
def test_a_gpu_trains_as_the_cpu_does(tmp_path, monkeypatch, replays, tiny_bert, scenario, strategy, transformer):
    settings = {"encoder.dropout": 0, "train.batch_size": 29, "train.lr": 1e-3, "train.epochs": 2, "train.clip": 1}
    options = {"scenario": scenario, "settings": settings | ({"encoder.name": tiny_bert} if transformer else {})}
    logits, clock = trained(tmp_path, strategy, device="cuda", **options)
    assert len(replays) > 0.6 * clock.total_iterations
    monkeypatch.delenv("CLNLU_CUDA_GRAPHS")
    ungraphed, _ = trained(tmp_path, strategy, device="cuda", **options)
    expected, plain_clock = trained(tmp_path, strategy, device="cpu", **options)
    assert plain_clock.total_iterations == clock.total_iterations
    torch.testing.assert_close([logits, ungraphed], [expected, expected], atol=2e-3, rtol=0)


COUNTING_HEAD = """
from clnlu_bench import LabelHead, capturable
{declaration}
class Counting(LabelHead):
    calls = 0
    def forward(self, features, t=None):
        self.calls += self.training and {increment}
        return super().forward(features)
"""


@pytest.mark.parametrize(("declaration", "increment"), [("", "1"), ("@capturable", "int(features.sum() < 1e9)")])
def test_a_layer_that_is_undeclared_or_reads_results_runs_every_time(tmp_path, replays, declaration, increment):
    body = """
        def build_model(self, learner):
            model = super().build_model(learner)
            model.head = Counting(model.encoder.size)
            return model
    """
    path = strategy_file(tmp_path, body, preamble=COUNTING_HEAD.format(declaration=declaration, increment=increment))
    course = course_of(tmp_path, path, device="cuda")
    course.advance()
    assert course.learner.model.head.calls == course.learner.clock.total_iterations
    assert not replays


def test_a_hook_that_is_undeclared_runs_every_time(tmp_path, replays):
    body = "own_base, calls = True, 0\ndef after_backward(self, learner, **_):\n    self.calls += 1"
    course = course_of(tmp_path, strategy_file(tmp_path, body), device="cuda")
    course.advance()
    assert course.learner.strategy.calls == course.learner.clock.total_iterations


def test_a_loss_that_diverges_within_graphs_is_an_error(tmp_path, replays):
    with pytest.raises(ClnluError, match="The loss became"):
        records_of(tmp_path, "finetune", device="cuda", settings={"train.lr": 1e37})
    assert replays
