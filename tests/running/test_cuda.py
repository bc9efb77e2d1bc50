import copy
import io

import pytest
import torch
from cells import course_of, records_of, strategy_file

from clnlu_bench import ClnluError, load_model, registry
from clnlu_bench.running.worker import pickled

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

SLOTS = ("joint", "progmodel", "ft-copies", "ewc", "derpp", "er-ace", "lwf", "slda", "ncm", "accrue")
INTENTS = ("mell", "single", "freeze", "replay", "lwf", "ewc", "kernel-ridge", "accrue")
CASES = [*(("demo-slots", name) for name in SLOTS), *(("demo-intents", name) for name in INTENTS)]


@pytest.mark.parametrize(("scenario", "strategy"), CASES)
def test_the_gpu_learns_the_base_as_the_cpu_does(tmp_path, scenario, strategy):
    options = {"scenario": scenario, "settings": {"train.epochs": 12}}
    (cpu,), (gpu,) = (records_of(tmp_path / each, strategy, device=each, **options) for each in ("cpu", "cuda"))
    assert gpu.hardware.device == torch.cuda.get_device_name()
    base = cpu.slices[0].name
    assert gpu.steps[0].slices[base] == pytest.approx(cpu.steps[0].slices[base], abs=10)
    assert gpu.steps[-1].parameters == cpu.steps[-1].parameters


@pytest.mark.parametrize("strategy", ["finetune", "lora"])
def test_a_packed_transformer_trains_and_loads_on_the_gpu(tmp_path, tiny_bert, strategy):
    options = {"scenario": "demo-intents", "settings": {"encoder.name": tiny_bert}, "keep_model": True}
    (record,) = records_of(tmp_path, strategy, device="cuda", **options)
    scenario = registry.scenario("demo-intents")
    task = scenario.build(scenario.settings()).experiences[-1]
    predicted = load_model(tmp_path, device="cuda").predict([each.text for each in task.test], task=task.name)
    assert predicted == [record.labels[label] for (label,) in record.slices[-1].predictions]


@pytest.fixture
def replays(monkeypatch):
    """Turns graphs on, and gives a list that grows with each replay."""
    monkeypatch.setenv("CLNLU_CUDA_GRAPHS", "1")
    seen, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: seen.append(1) or replay(graph))
    return seen


def trained(folder, strategy, **options):
    """The model after three lessons, without dropout, whose masks depend on how a batch is padded."""
    course = course_of(folder, strategy, device="cuda", **options)
    for layer in course.learner.model.modules():
        if isinstance(layer, torch.nn.Dropout):
            layer.p = 0
    for _ in range(3):
        course.advance()
    x = course.learner.model.encoder.tokenize([["add", "my", "alarm"]] if "slots" in options["scenario"] else ["add"])
    return course.learner.model(x.cuda(), torch.tensor([course.lessons[2][0]]).cuda()), course.learner.clock


@pytest.mark.parametrize(
    ("scenario", "strategy", "transformer"),
    [
        *(("demo-slots", name, False) for name in ("joint", "progmodel", "ft-copies", "replay", "freeze")),
        *(("demo-intents", name, False) for name in ("single", "freeze", "mell")),
        *(("demo-intents", name, True) for name in ("finetune", "replay", "mell")),
    ],
)
def test_graphs_train_as_plain_code_does(tmp_path, monkeypatch, replays, tiny_bert, scenario, strategy, transformer):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    settings = {"encoder.dropout": 0, "train.batch_size": 13, "train.lr": 1e-3, "train.epochs": 3, "train.clip": 1}
    options = {"scenario": scenario, "settings": settings | ({"encoder.name": tiny_bert} if transformer else {})}
    logits, clock = trained(tmp_path, strategy, **options)
    assert len(replays) > 0.7 * clock.total_iterations
    replays.clear()
    monkeypatch.delenv("CLNLU_CUDA_GRAPHS")
    plain_logits, plain_clock = trained(tmp_path, strategy, **options)
    assert not replays and plain_clock.total_iterations == clock.total_iterations
    torch.testing.assert_close(logits, plain_logits, atol=2e-3, rtol=0)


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


def test_a_loss_that_diverges_within_graphs_is_an_error(tmp_path, replays):
    with pytest.raises(ClnluError, match="The loss became"):
        records_of(tmp_path, "finetune", device="cuda", settings={"train.lr": 1e37})
    assert replays


def test_a_checkpoint_resumes_on_the_gpu(tmp_path):
    course = course_of(tmp_path, "replay", device="cuda", scenario="demo-intents")
    course.advance()
    resumed = copy.copy(course)
    resumed.standing = torch.load(io.BytesIO(pickled(course.standing)), weights_only=False)
    resumed.learner = resumed.standing.learner
    for each in (course, resumed):
        each.advance()
    torch.testing.assert_close(resumed.learner.model.state_dict(), course.learner.model.state_dict(), atol=1e-3, rtol=0)
