import pytest
import torch
from cells import records_of

from clnlu_bench import load_model, registry

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

CASES = [
    *(("demo-slots", name) for name in ("joint", "progmodel", "ft-copies", "ewc", "derpp", "accrue")),
    *(("demo-intents", name) for name in ("mell", "single", "freeze", "replay", "lwf", "kernel-ridge")),
]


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
