"""What a run records beyond its main score, and the streams that mark only some slot types."""

from dataclasses import replace
from statistics import fmean

import pytest
from cells import experiment_of, records_of, strategy_file
from fake_records import edited
from seqeval.metrics import f1_score
from sklearn.metrics import roc_auc_score

from clnlu_bench import ClnluError, Experience, Stream, Utterance, load_model, registry, results, verify
from clnlu_bench.boards.board import Row
from clnlu_bench.records import verification

STRANGE = [Utterance(f"{word} is far away") for word in ("paris", "the moon", "my alarm", "that order")]


def swap(monkeypatch, name, stream):
    monkeypatch.setitem(registry.scenarios(), name, replace(registry.scenario(name), build=lambda _: stream))
    monkeypatch.setattr(verification, "_built", lambda *_: stream)
    return stream


def auroc(model, known, unknown):
    confidences = [frame.confidence for frame in model.frames([*known, *unknown])]
    return pytest.approx(100 * roc_auc_score([1] * len(known) + [0] * len(unknown), confidences), abs=0.2)


def test_out_of_scope_are_later_intents_and_at_the_end_the_strange_requests(tmp_path, monkeypatch):
    plain = registry.scenario("demo-classes").stream({})
    stream = swap(monkeypatch, "demo-classes", replace(plain, out_of_scope={"test": STRANGE}))
    tests = [list(each.test) for each in stream.experiences]
    experiment = experiment_of(tmp_path, "replay", scenario="demo-classes")
    experiment.advance()
    experiment.advance()
    expected = auroc(experiment.model, tests[0] + tests[1], tests[2] + tests[3])
    assert experiment.results[0].steps[1].confidence["oos_auroc"] == expected

    (record,) = records_of(tmp_path, "replay", scenario="demo-classes", keep_model=True)
    everything = [each for part in tests for each in part]
    assert record.steps[-1].confidence["oos_auroc"] == auroc(load_model(tmp_path), everything, STRANGE)
    assert record.steps[1].scores["accuracy"] == pytest.approx(
        fmean(p.scores[1]["accuracy"] for p in record.slices[:2])
    )
    final = {each["metric"]: each["value"] for each in results(tmp_path)}
    assert final["average"] == pytest.approx(fmean(step.scores["accuracy"] for step in record.steps))
    assert final["fwt"] == 0  # no intent is known before it arrives
    assert verify(tmp_path) == 1
    edited(tmp_path, "steps.-1.confidence.oos_auroc", 1.5)
    with pytest.raises(ClnluError, match=r"oos_auroc is 1\.5"):
        verify(tmp_path)


def test_a_strategy_may_supply_its_confidence_within_bounds(tmp_path):
    body = "def confidence(self, model, x, t):\n    return torch.full((len(x),), {})"
    (record,) = records_of(tmp_path, strategy_file(tmp_path, body.format(1.0)), scenario="demo-classes")
    assert record.steps[-1].confidence == {
        "calibration_error": pytest.approx(100 - record.steps[-1].scores["accuracy"])
    }
    assert record.steps[0].confidence["oos_auroc"] == 50
    with pytest.raises(ClnluError, match="not a number from 0 to 1"):
        records_of(tmp_path, strategy_file(tmp_path, body.format(7.0), "loud"), scenario="demo-classes")


@pytest.fixture
def types(monkeypatch):
    """The demo's hotel requests. `day` is in every step's data, and is marked in the last. `pet` is only in test."""
    hotels = registry.scenario("demo-slots").stream({}).experiences[0]
    test = [*hotels.test, Utterance("a dog", None, ("a", "dog"), ("O", "B-pet"))]
    groups = [{"hotel_city"}, {"guests"}, {"check_in", "pet"}]
    parts = [
        Experience(f"step{n}", hotels.train[n::3], hotels.dev, test, None, frozenset(g)) for n, g in enumerate(groups)
    ]
    return swap(monkeypatch, "demo-slots", Stream("slots", parts))


def test_a_step_marks_its_own_types_and_is_scored_on_those_so_far(tmp_path, types):
    experiment, test = experiment_of(tmp_path, "replay", settings={"train.epochs": 6}), types.experiences[0].test
    for seen in ({"hotel_city"}, {"hotel_city", "guests"}, {"hotel_city", "guests", "check_in", "pet"}):
        experiment.advance()
        assert {label[2:] for label in experiment.model.labels} == seen - {"pet"} | {""}
        gold = [[tag if tag[2:] in seen else "O" for tag in each.tags] for each in test]
        predicted = experiment.model.predict(test)
        expected = {
            name: 100 * f1_score(gold, predicted, average=how, zero_division=0)
            for name, how in (("slot_f1", "micro"), ("macro_f1", "macro"))
        }
        assert experiment.results[0].steps[-1].scores == pytest.approx(expected)
    assert experiment.results[0].latest["step2"].tally.by_label["pet"] == (0, 0, 1)


def test_the_bound_sees_all_types_and_extend_ner_keeps_what_fine_tuning_loses(tmp_path, types):
    bound = Row(strategy="joint", settings={"train.at_once": True})
    records = records_of(tmp_path, bound, "extend-ner", "finetune", settings={"train.epochs": 20})
    joint, extended, plain = (each.steps[-1].scores["slot_f1"] for each in records)
    assert joint > 98 and extended > plain + 30
    assert verify(tmp_path) == 3


@pytest.mark.parametrize("strategy", ["replay", "kernel-ridge"])
def test_frames_have_an_intent_first_and_well_formed_tags(tmp_path, tiny_bert, strategy):
    settings = {"encoder.name": tiny_bert, "train.epochs": 12, "train.lr": 0.003, "train.batch_size": 8}
    (record,) = records_of(tmp_path, strategy, scenario="demo-frames", settings=settings, keep_model=True)
    ((intent, tags),) = load_model(tmp_path).predict(["find a concert in vienna for monday"])
    assert (intent, tags[:6], tags[6][:2]) == ("find_shows", ["O", "O", "O", "O", "B-venue_city", "O"], "B-")
    assert record.steps[0].scores["frame_accuracy"] > 60 and verify(tmp_path) == 1
