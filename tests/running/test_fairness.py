"""The eight rules of docs/fairness.md, each against a strategy or board that would break it by mistake."""

from dataclasses import replace

import pytest
from cells import experiment_of, jobs_for, outcome, records_of, run_jobs, strategy_file

from clnlu_bench import ClnluError, Tokens, cache, registry
from clnlu_bench.boards.board import Row
from clnlu_bench.running import worker
from clnlu_bench.running.job import finished
from clnlu_bench.training.footprint import footprint
from clnlu_bench.training.seen import SeenUtterances

SPY = """
def before_training_exp(self, learner, **_):
    SEEN.append({
        "reachable": sum(len(each.dataset) for each in learner.experience.origin_stream),
        "dev": len(learner.dev_data),
        "labels": set(learner.labels),
        "outputs": len(learner.model.head.bias),
        "words": len(learner.model.encoder.embedding.weight),
    })
"""


def spy_on(tmp_path):
    experiment = experiment_of(tmp_path, strategy_file(tmp_path, SPY, preamble="SEEN = []"))
    while not experiment.finished:
        experiment.advance()
    return experiment.experiences, experiment.model.learner.strategy.before_training_exp.__globals__["SEEN"]


def test_1_a_strategy_that_walks_the_benchmark_finds_only_the_current_experience(tmp_path):
    experiences, seen = spy_on(tmp_path)
    assert [each["reachable"] for each in seen] == [len(each.train) for each in experiences]
    for step, view in enumerate(seen):
        past = experiences[: step + 1]
        tags = {tag for each in past for u in (*each.train, *each.dev) for tag in u.tags}
        assert (view["labels"], view["outputs"]) == (tags, len(tags))
        assert view["words"] == len({word for each in past for u in each.train for word in u.tokens})


def test_1_only_a_bound_gets_all_experiences_at_once(tmp_path):
    with pytest.raises(ClnluError, match="rule 1"):
        jobs_for(tmp_path, Row(strategy="finetune", settings={"train.at_once": True}))


def test_1_a_label_that_has_not_arrived_cannot_be_predicted(tmp_path):
    path = strategy_file(tmp_path, "def predict(self, model, x, t):\n    return torch.full_like(x.ids, 12)")
    with pytest.raises(ClnluError, match="not been shown"):
        records_of(tmp_path, path)


def test_2_only_the_current_dev_data_is_there_to_stop_on(tmp_path):
    experiences, seen = spy_on(tmp_path)
    assert [each["dev"] for each in seen] == [len(each.dev) for each in experiences]


def test_2_test_labels_choose_nothing(tmp_path, monkeypatch):
    settings = {"train.patience": 1, "train.epochs": 6}
    (honest,) = records_of(tmp_path / "a", "finetune", settings=settings)
    scenario = registry.scenario("demo-slots")
    stream = scenario.build(scenario.settings())
    spoilt = [replace(e, test=[replace(u, tags=u.tags[::-1]) for u in e.test]) for e in stream.experiences]
    changed = replace(scenario, build=lambda _: replace(stream, experiences=spoilt))
    monkeypatch.setitem(registry.scenarios(), "demo-slots", changed)
    (other,) = records_of(tmp_path / "b", "finetune", settings=settings)
    assert [each.predictions for each in other.slices] == [each.predictions for each in honest.slices]
    assert other.steps[-1].scores != honest.steps[-1].scores


def test_3_learning_while_predicting_is_caught(tmp_path):
    body = "def predict(self, model, x, t):\n    model.head.bias.data += 0.1\n    return model(x).argmax(1)"
    with pytest.raises(ClnluError, match="rule 3"):
        records_of(tmp_path, strategy_file(tmp_path, body))


def test_3_remembering_test_data_in_a_global_is_caught(tmp_path):
    body = "def predict(self, model, x, t):\n    SEEN.append(x)\n    return model(x).argmax(1)"
    with pytest.raises(ClnluError, match="rule 3"):
        records_of(tmp_path, strategy_file(tmp_path, body, preamble="SEEN = []"))


def test_3_drawing_random_numbers_while_predicting_does_not_move_training(tmp_path):
    body = "def predict(self, model, x, t):\n    torch.rand(9)\n    return model(x, t).argmax(1)"
    path = strategy_file(tmp_path, body)
    often, seldom = (
        records_of(tmp_path / str(every), path, scenario="demo-intents", settings={"run.score_every": every})[0]
        for every in (1, 9)
    )
    assert [bool(step.scores) for step in seldom.steps] == [True, False, False, False, False, True]
    assert [each.predictions for each in often.slices] == [each.predictions for each in seldom.slices]


@pytest.mark.parametrize("setting", [{"encoder.hidden_size": 64}, {"scenario.tasks": 4}])
def test_4_a_row_cannot_change_the_encoder_or_the_data(tmp_path, setting):
    with pytest.raises(ClnluError, match="rule 4"):
        jobs_for(tmp_path, Row(strategy="finetune", settings=setting), scenario="demo-intents")


def test_4_a_row_cannot_spoil_the_base_model_that_it_shares(tmp_path, empty_cache):
    wrecker = strategy_file(tmp_path, "def before_backward(self, learner, **_):\n    learner.loss *= -1")
    slower = Row(strategy="finetune", settings={"train.lr": 1e-5, "train.epochs": 1})
    records = records_of(tmp_path, wrecker, slower, "progmodel")
    assert len({record.steps[0].scores["slot_f1"] for record in records}) == 1
    assert len(list(empty_cache.rglob("*.stage"))) == 1


@pytest.mark.parametrize(
    "hoard",
    [
        "learner.train_data[:7]",
        "list(learner.train_data.x[:7])",
        "list(learner.train_data.x.ids[:7])",
        "learner.train_data.x.texts[:7].copy()",
        "learner.experience.dataset.subset(range(7))",
        "learner.train_data.x.ids[:7].tolist()",
        "learner.train_data.x.ids[:7].numpy()",
        "[row.numpy().tobytes() for row in learner.train_data.x.ids[:7]]",
        "(lambda x: lambda: x)(learner.train_data.x[:7])",
        "lambda x=learner.train_data.x[:7]: x",
    ],
)
def test_5_undeclared_rehearsal_is_caught(tmp_path, hoard):
    path = strategy_file(tmp_path, f"def after_training_exp(self, learner, **_):\n    self.kept = {{0: {hoard}}}")
    with pytest.raises(ClnluError, match=r"keeps 7 utterances.*rule 5"):
        records_of(tmp_path, path)


@pytest.mark.parametrize(
    ("preamble", "store"),
    [("", "self.memory"), ("", "Mine.Inner.memory"), ("MEMORY = []", "MEMORY"), ("import store", "store.MEMORY")],
)
def test_5_examples_in_a_class_or_a_module_are_counted(tmp_path, preamble, store):
    (tmp_path / "store.py").write_text("MEMORY = []")
    body = f"""
    memory = []
    class Inner:
        memory = []
    def after_training_exp(self, learner, **_):
        {store}.append(learner.train_data[:7])
    """
    with pytest.raises(ClnluError, match=r"keeps 7 utterances.*rule 5"):
        records_of(tmp_path, strategy_file(tmp_path, body, preamble=preamble))


@pytest.mark.parametrize(
    "form", ["texts", "numpy.array(texts)", "[text.upper().split() for text in texts]", "'\\n'.join(texts)"]
)
@pytest.mark.parametrize("special", [True, False])
def test_5_examples_kept_as_text_are_counted(tmp_path, tiny_bert, form, special):
    body = f"""
    def after_training_exp(self, learner, **_):
        tokenizer = AutoTokenizer.from_pretrained(learner.setup.encoder.name)
        rows = learner.train_data.x[:7]
        texts = [tokenizer.decode(row.ids[row.mask], skip_special_tokens={special}) for row in rows]
        self.kept = {form}
    """
    path = strategy_file(tmp_path, body, preamble="from transformers import AutoTokenizer")
    with pytest.raises(ClnluError, match=r"keeps 7 utterances.*rule 5"):
        records_of(tmp_path, path, scenario="demo-intents", settings={"encoder.name": tiny_bert})


def test_5_a_label_that_reads_like_an_utterance_is_no_example():
    met = SeenUtterances()
    met.add(
        Tokens.of(["Book flight!", "weight", "cancel it now"], [[5, 6]] * 3, [[1, 1]] * 3),
        ["book flight", "cancel", "it now"],
    )
    assert footprint([{"weight": "book flight"}, ["cancel", "it now"]], met).stored_examples == 0
    assert footprint("Cancel it now.", met).stored_examples == 1


def test_5_state_outside_the_model_is_counted(tmp_path):
    body = """
    def after_training_exp(self, learner, **_):
        self.nested = [{"a": torch.zeros(1000, 250)}]
        learner.stashed = numpy.zeros(125_000)
    """
    plain, heavy = records_of(tmp_path, "finetune", strategy_file(tmp_path, body))
    assert heavy.steps[-1].model_mb - plain.steps[-1].model_mb == pytest.approx(2, abs=0.001)
    assert heavy.steps[-1].parameters - plain.steps[-1].parameters == 375_000


def test_6_hooks_and_shared_stages_are_charged_and_scoring_is_not(tmp_path, monkeypatch, empty_cache):
    """The strategy moves a stand-in clock, so no real time is measured."""
    clock = [0.0]
    monkeypatch.setattr("clnlu_bench.training.stages.perf_counter", lambda: clock[0])
    monkeypatch.setattr("time.spend", lambda seconds: clock.__setitem__(0, clock[0] + seconds), raising=False)
    body = """
    def fit(self, learner):
        learner.stages.shared("slow", lambda: time.spend(100) or {})
    def after_training_exp(self, learner, **_):
        time.spend(10)
    def predict(self, model, x, t):
        time.spend(1000)
        return model(x).argmax(1)
    """
    (record,) = records_of(tmp_path, strategy_file(tmp_path, body))
    assert [step.train_seconds for step in record.steps] == [110, 110, 110]
    assert clock[0] % 1000 == 100 + 3 * 10


NOISY = """
def before_backward(self, learner, **_):
    learner.loss *= random.random() + numpy.random.rand() + torch.rand(())
"""


@pytest.mark.parametrize("scenario", ["demo-slots", "demo-intents"])
def test_7_fresh_cached_and_resumed_cells_agree(tmp_path, monkeypatch, empty_cache, scenario):
    path = strategy_file(tmp_path, NOISY)
    fresh, cached = (records_of(tmp_path / name, path, scenario=scenario)[0] for name in ("fresh", "cached"))
    (other_seed,) = records_of(tmp_path / "other", path, scenario=scenario, seed=1)

    monkeypatch.setattr(cache, "CHECKPOINT_SECONDS", 0)
    advance, steps = worker.Experiment.advance, []

    def advance_until_power_cut(experiment):
        steps.append(experiment.model.learner.steps_done)
        if len(steps) == 3:
            raise ClnluError("power cut")
        advance(experiment)

    monkeypatch.setattr(worker.Experiment, "advance", advance_until_power_cut)
    with pytest.raises(ClnluError, match="power cut"):
        records_of(tmp_path / "resumed", path, scenario=scenario)
    (resumed,) = records_of(tmp_path / "resumed", path, scenario=scenario)
    assert steps[:4] == [0, 1, 2, 2]
    assert outcome(fresh) == outcome(cached) == outcome(resumed) != outcome(other_seed)


def test_8_a_result_is_not_reused_after_code_or_settings_change(tmp_path):
    def is_done(**options):
        (job,) = jobs_for(tmp_path, path, **options)
        return finished(job.cells[0], job.keys[0], job.folder) is not None

    helper = tmp_path / "rule8_helper.py"
    helper.write_text("RATE = 1\n")
    path = strategy_file(tmp_path, "pass", preamble="import rule8_helper")
    run_jobs(jobs_for(tmp_path, path))
    assert is_done()
    assert not is_done(settings={"train.epochs": 3})
    assert not is_done(split="dev")
    helper.write_text("RATE = 2\n")
    assert not is_done()
    helper.write_text("RATE = 1\n")
    assert is_done()
    path.write_text(path.read_text() + "    own_base = True\n")
    assert not is_done()
