from dataclasses import replace

import pytest
import torch
from cells import experiment_of, records_of
from waits import never_waits

from clnlu_bench import Learner, load_model, registry
from clnlu_bench.boards.board import Row
from clnlu_bench.boards.source_code import StrategySource
from clnlu_bench.running import checkpoint
from clnlu_bench.training.loading import imported

SHORT = {"train.epochs": 1, "train.batch_size": 64, "run.precision": "float32"}
SMALL = {"ewc": {"fisher_samples": 3}, "accrue": {"features": 50}, "kernel-ridge": {"features": 50}}
SMALL |= {"klda": {"features": 50}, "seq-star": {"updates": 3}}


def declared(name):
    with imported(StrategySource.find(name, None)) as loaded:
        return loaded.declared


def kinds_of(name):
    return declared(name).works_with or ("slots", "tasks", "classes", "frames")


CASES = [(kind, name) for name in registry.strategies() for kind in kinds_of(name)]


@pytest.fixture
def options(kind, name, tiny_bert, tiny_decoder, monkeypatch):
    """Three experiences of a demo stream. `classes` is the intent stream with its tasks withheld."""
    scenario = f"demo-{kind}" if kind in ("slots", "frames") else "demo-intents"
    whole = registry.scenario(scenario).stream({})
    stream = replace(whole, kind=kind, experiences=whole.experiences[:3], base=1)
    shortened = replace(registry.scenario(scenario), build=lambda _: stream)
    monkeypatch.setitem(registry.scenarios(), scenario, shortened)
    tiny = {"transformer": tiny_bert, "decoder": tiny_decoder}
    needs = declared(name).encoders if name in registry.strategies() else ()
    needed = next((tiny[each] for each in needs if each in tiny), None)
    encoder = {"encoder.name": needed} if needed else {}
    return {"scenario": scenario, "settings": SHORT | encoder, "device": "cuda"}


def row(name):
    return Row(strategy=name, settings=SMALL.get(name, {}))


@pytest.mark.parametrize(("kind", "name"), CASES)
def test_a_strategy_trains_saves_and_loads(tmp_path, options, kind, name):
    (record,) = records_of(tmp_path, row(name), keep_model=True, **options)
    assert record.hardware.device == torch.cuda.get_device_name()
    piece = registry.scenario(options["scenario"]).stream({}).slices(0, "test")[1]
    frames = load_model(tmp_path, device="cuda").frames(piece.utterances, task=piece.name)
    assert frames == list(record.problem.frames(record.slices[1].predictions, record.labels))


@pytest.mark.parametrize(("kind", "name"), CASES)
def test_a_strategy_resumes_and_never_waits_within_an_epoch(tmp_path, monkeypatch, options, name):
    waited, epoch = [], Learner.training_epoch

    def watched(learner):
        waited.append(not never_waits(lambda: epoch(learner)))

    monkeypatch.setattr(Learner, "training_epoch", watched)
    experiment = experiment_of(tmp_path, row(name), **options)
    experiment.advance()
    experiment.advance()
    resumed = experiment_of(tmp_path, row(name), **options)
    checkpoint.resume(resumed, checkpoint.snapshot(experiment))
    for each in (experiment, resumed):
        each.advance()
    assert not any(waited)
    torch.testing.assert_close(
        resumed.model.learner.model.state_dict(), experiment.model.learner.model.state_dict(), atol=2e-3, rtol=0.01
    )


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("EWCPlugin", {"ewc_lambda": 1}),
        ("MASPlugin", {}),
        ("GEMPlugin", {"patterns_per_experience": 8, "memory_strength": 0.5}),
        ("AGEMPlugin", {"patterns_per_experience": 8, "sample_size": 8}),
    ],
)
@pytest.mark.parametrize("kind", ["slots", "tasks"])
def test_a_stock_plugin_runs(tmp_path, options, name, arguments):
    (record,) = records_of(tmp_path, Row(strategy=f"avalanche.training.plugins.{name}", settings=arguments), **options)
    assert [step.epochs for step in record.steps] == [1, 1, 1]
