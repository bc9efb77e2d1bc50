"""Nothing that one cell does reaches another, and a key covers the code that ran."""

import subprocess
import sys

import pytest
from cells import CLNLU, TINY, jobs_for, outcome, records_of, run_jobs, strategy_file

import clnlu_bench
from clnlu_bench import ContinualModel, load_model
from clnlu_bench.boards.board import Board, Row
from clnlu_bench.records.store import RecordFolder

LEARNING = {"train.epochs": 12}
NOISE = "def noise(x): return x + torch.randn_like(x)"
ALTERATIONS = {
    "hook": "model.encoder.register_forward_hook(lambda layer, inputs, output: noise(output))",
    "gradient hook": "[p.register_hook(noise) for p in model.encoder.parameters()]",
    "method": "model.encoder.encode = lambda x, usual=model.encoder.encode: noise(usual(x))",
    "learner's method": "learner.forward = lambda usual=learner.forward: noise(usual())",
    "class": "usual = type(model.encoder).encode; type(model.encoder).encode = lambda self, x: noise(usual(self, x))",
}


def altering(folder, alteration):
    body = f"""
    def build_model(self, learner):
        model = super().build_model(learner)
        {alteration}
        return model
    """
    return strategy_file(folder, body, preamble=NOISE)


@pytest.mark.parametrize("name", ALTERATIONS)
def test_an_altered_model_neither_gives_nor_takes_the_shared_base(tmp_path, empty_cache, monkeypatch, name):
    from clnlu_bench.models.attrnn import AttRnn

    def altered(folder):
        with monkeypatch.context() as patch:  # in a real run, the cell's process ends with it
            patch.setattr(AttRnn, "encode", AttRnn.encode)
            return outcome(records_of(tmp_path / folder, altering(tmp_path, ALTERATIONS[name]), settings=LEARNING)[0])

    first = altered("a")
    assert not list(empty_cache.rglob("*.stage"))
    (plain,) = records_of(tmp_path / "b", "finetune", settings=LEARNING)
    assert altered("c") == first
    assert first[1][0]["scores"] != plain.steps[0].scores


def test_rows_that_set_their_own_layer_differently_do_not_share_a_base(tmp_path, empty_cache):
    layer = """
class Scaled(torch.nn.Module):
    def __init__(self, settings):
        super().__init__()
        self.settings = settings
    def forward(self, x):
        return x * self.settings.scale
"""
    body = """
    class Settings(Strategy.Settings):
        scale: float = 1
    def build_model(self, learner):
        model = super().build_model(learner)
        model.encoder.dropout = Scaled(self.settings)
        return model
    """
    path = str(strategy_file(tmp_path, body, preamble=layer))
    records_of(tmp_path, *(Row(strategy=path, settings={"scale": scale}) for scale in (1, 0.01)))
    assert len(list(empty_cache.rglob("*.stage"))) == 2


TELLING = "def extras(self, learner):\n    {}\n    return {{'value': utils.VALUE}}"


def with_utils(folder, value, utils="utils.py"):
    (folder / utils).parent.mkdir(parents=True)
    (folder / utils).write_text(f"VALUE = {value}")
    statement = "import utils" if utils == "utils.py" else "from lib import utils"
    body = TELLING.format(statement) + f"\ndef predict(self, model, x, t):\n    {statement}\n"
    return strategy_file(folder, body + "    return torch.full_like(x.ids, utils.VALUE)", folder.name, statement)


def values(records):
    return [record.steps[-1].extras["value"] for record in records]


@pytest.mark.parametrize("utils", ["utils.py", "lib/utils.py"])
def test_each_strategy_gets_the_module_that_lies_beside_it(tmp_path, utils):
    paths = [with_utils(tmp_path / name, value, utils) for value, name in enumerate(["one", "two"])]
    before = list(sys.path)
    records = records_of(tmp_path, *paths, keep_model=True)
    assert values(records) == [0, 1]
    files = map(RecordFolder(tmp_path).model_path, records)
    models = [load_model(file, strategy=str(path)) for file, path in zip(files, paths, strict=True)]
    assert [model.predict(["hello"]) for model in models] == [[[records[0].labels[i]]] for i in (0, 1)]
    assert sys.path == before and not {"utils", "lib"} & sys.modules.keys()


def test_a_module_of_the_users_own_program_is_neither_used_nor_replaced(tmp_path, monkeypatch):
    mine = type(sys)("utils")
    mine.__file__, mine.VALUE = str(tmp_path / "utils.py"), 7
    monkeypatch.setitem(sys.modules, "utils", mine)
    assert values(records_of(tmp_path, with_utils(tmp_path / "one", 1))) == [1]
    assert sys.modules["utils"] is mine


def test_an_edit_during_a_run_reaches_none_of_its_cells(tmp_path):
    path = with_utils(tmp_path / "one", 1)
    planned = jobs_for(tmp_path, path)
    (tmp_path / "one" / "utils.py").write_text("VALUE = 2")
    assert values(run_jobs(planned)) == [1]
    assert values(records_of(tmp_path, path)) == [2]


def test_a_helper_on_the_python_path_is_part_of_the_key(tmp_path, monkeypatch):
    (helper := tmp_path / "far" / "utils.py").parent.mkdir()
    monkeypatch.syspath_prepend(helper.parent)
    path = strategy_file(tmp_path, TELLING.format("import utils"))
    for value in (1, 2):
        helper.write_text(f"VALUE = {value}")
        assert values(records_of(tmp_path, path)) == [value]


def run(folder, *strategies, seeds=(0,)):
    rows = {f"row{number}": Row(strategy=str(each)) for number, each in enumerate(strategies)}
    settings = TINY | LEARNING | {"encoder.name": "attrnn"}
    board = Board(name="tiny", folder=folder, scenarios=["demo-slots"], seeds=list(seeds), settings=settings, rows=rows)
    return clnlu_bench.run(board, out=folder / "run", device="cpu", jobs=1, quiet=True)


def test_helpers_that_only_a_run_reveals_are_part_of_the_key(tmp_path):
    (far := tmp_path / "far").mkdir()
    (far / "early.py").write_text("VALUE = 10")
    late = f"spec = util.spec_from_file_location('late', {str(far / 'late.py')!r}); utils = util.module_from_spec(spec)"
    preamble = f"import sys; from importlib import util; sys.path.insert(0, {str(far)!r}); import early"
    body = TELLING.format(f"{late}; spec.loader.exec_module(utils); utils.VALUE += early.VALUE")
    path = strategy_file(tmp_path, body, preamble=preamble)
    for value in (1, 2):
        (far / "late.py").write_text(f"VALUE = {value}")
        result = run(tmp_path, path)
        assert (values(result.records), result.failures) == ([10 + value], [])
    assert [done for _, done in run(tmp_path, path).cells] == [True]
    (far / "early.py").write_text("VALUE = 20")
    assert values(run(tmp_path, path).records) == [22]


@pytest.mark.parametrize("platform", ["linux", "one that cannot fork"])
def test_no_state_passes_from_one_cell_to_the_next(tmp_path, monkeypatch, platform):
    monkeypatch.setattr("clnlu_bench.running.pool.CAN_FORK", platform == sys.platform)
    body = """
    def after_training_exp(self, learner, **_):
        torch.steps = getattr(torch, "steps", 0) + 1
        learner.model.encoder.vectors._known[0] += 1
        torch.nn.functional.cross_entropy = lambda logits, y, **_: -logits.mean()
    def extras(self, learner):
        return {"value": torch.steps}
    """
    *spoilt, plain, _ = run(tmp_path, strategy_file(tmp_path, body), "finetune", seeds=(0, 1)).records
    assert values(spoilt) == [3, 3]
    (alone,) = run(tmp_path / "alone", "finetune").records
    assert plain.slices == alone.slices and alone.steps[-1].scores["slot_f1"] > 0


def clnlu_run(folder, *options):
    settings = [f"--set={key}={value}" for key, value in TINY.items()]
    command = [CLNLU, "run", "demo", "--scenario=demo-slots", f"--out={folder}", "--device=cpu", *settings, *options]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_strategy_that_exits_fails_its_own_cell(tmp_path):
    exits = [
        strategy_file(tmp_path, f"def fit(self, learner):\n    {module}.{name}(0)", name, f"import {module}")
        for module, name in [("sys", "exit"), ("os", "_exit")]
    ]
    ran = clnlu_run(tmp_path, *(f"--strategy={each}" for each in (*exits, "ft")), "--seeds=0")
    assert ran.returncode == 1 and "It called sys.exit(0) (exit.py, line 6)" in ran.stderr
    assert [each.row for each in RecordFolder(tmp_path).records()] == ["ft"]
    assert {each.row for each in RecordFolder(tmp_path).failures()} == {"exit", "_exit"}


def test_an_exit_on_import_is_an_error(tmp_path):
    with pytest.raises(clnlu_bench.ClnluError, match=r"Cannot load.*sys.exit"):
        jobs_for(tmp_path, strategy_file(tmp_path, "pass", preamble="raise SystemExit"))


def test_seeds_of_an_earlier_version_are_named_and_not_averaged(tmp_path):
    path = strategy_file(tmp_path, "pass")
    assert "Stale" not in clnlu_run(tmp_path, f"--strategy={path}", "--seeds=0").stderr
    strategy_file(tmp_path, "own_base = True")
    assert "made them: demo-slots / mine / seed 0." in clnlu_run(tmp_path, f"--strategy={path}", "--seeds=1").stderr
    shown = subprocess.run([CLNLU, "results", tmp_path], capture_output=True, text=True).stdout
    assert "mine (code of seed 0)" in shown and "mine (code of seed 1)" in shown


def test_debug_stops_at_a_breakpoint_and_stores_nothing(tmp_path):
    path = strategy_file(tmp_path, "def after_training_exp(self, learner, **_):\n    breakpoint()\n    pass")
    settings = [f"--set={key}={value}" for key, value in TINY.items()]
    command = [CLNLU, "run", "demo", f"--strategy={path}", "--debug", "--device=cpu", f"--out={tmp_path / 'run'}"]
    ran = subprocess.run(
        [*command, *settings], input="p 700 + learner.steps_done\nc\n" * 3, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    assert all(each in ran.stdout for each in ("700", "701", "702", "Slot F1")) and not (tmp_path / "run").exists()


def test_a_strategy_may_name_an_optional_type(tmp_path):
    path = strategy_file(tmp_path, "pass", preamble="import typing\nMaybe = typing.Optional[int]")
    assert (
        ContinualModel.new("classes", str(path), {"encoder.name": "textcnn", "encoder.vectors": "random"}).labels == []
    )
