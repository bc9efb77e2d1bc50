import json
from pathlib import Path

import pytest
import safetensors.torch
from cells import run_jobs
from fake_records import clnlu

import clnlu_bench
from clnlu_bench import ClnluError, describe_model, evaluate, predict, train, update
from clnlu_bench.boards.board import Board
from clnlu_bench.boards.cells import Choices, plan
from clnlu_bench.records.store import RecordFolder
from clnlu_bench.running.declaring import declare
from clnlu_bench.running.job import group
from clnlu_bench.running.machine import Share


@pytest.mark.parametrize(
    ("problem", "demo", "strategy"),
    [
        ("slots", "slots", "c-progmodel"),
        ("frames", "frames", "derpp"),
        ("classes", "classes", "ewc"),
        ("tasks", "intents", "mell"),
        ("tasks", "intents", "single"),
    ],
)
def test_a_chain_of_updates_predicts_as_the_run_does(tmp_path, rows, small, problem, demo, strategy):
    months, settings = rows(demo), small(problem) | {f"{strategy}:train.epochs": 2}
    learn = problem if problem in ("slots", "frames") else "intents"
    options = {"strategies": [strategy], "seeds": [0], "settings": settings, "task_known": problem == "tasks" or None}
    board = clnlu_bench.write_own_board(
        [row for each in months for row in each], tmp_path, stream_by="month", learn=learn, **options
    )
    cells = plan(Board.load(board), Choices(keep_model=True))
    run_jobs(group(list(zip(cells, declare(cells), strict=True)), RecordFolder(tmp_path / "run"), Share(1, 1)))

    tasks = {"task_column": "month"} if problem == "tasks" else {}
    train(months[0], tmp_path / "1", strategy=strategy, settings=settings, learn=learn, **tasks)
    for number, month in enumerate(months[1:], start=1):
        update(tmp_path / str(number), month, tmp_path / str(number + 1), **tasks)
    texts = [row["text"] for month in months for row in month[-20:]]
    chained, whole = (list(predict(tmp_path / name, texts, task="2" if tasks else None)) for name in ("3", "run"))
    assert chained == whole and len({json.dumps([each["intent"], each["slots"]]) for each in whole}) > 1


def best(path, rows):
    return [each["intent"] for each in predict(path, [row["text"] for row in rows], threshold=0)]


@pytest.mark.parametrize("strategy", ["replay", "kernel-ridge", "ncm", "slda"])
def test_labels_are_renamed_merged_and_retired(tmp_path, intents, small, strategy):
    data, old, new = intents[1], tmp_path / "old", tmp_path / "new"
    a, b, c, d = train(data, old, strategy=strategy, settings=small("classes"))["labels"][:4]
    model = update(old, None, new, rename=[f"{a}=fresh", f"{b}={c}"], retire=[d])
    assert not {a, b, d} & set(model["labels"]) and {"fresh", c} <= set(model["labels"])
    for before, after in zip(best(old, data), best(new, data), strict=True):
        assert after in model["labels"] and (before not in (b, c) or after == c)
    found = evaluate(new, data, against=old)
    assert found["utterances"] == 80 and found["labels"][c]["gold"] == 20 and found["labels"]["fresh"]["recall"] > 70
    assert abs(found["drop"]) < 8
    again = update(new, [row for row in data if row["intent"] in (a, d)], tmp_path / "again", rename=[f"{a}=fresh"])
    assert again["labels"] == model["labels"]


def test_slot_types_are_merged_and_retired(tmp_path, frames):
    update(frames[0], None, tmp_path / "new", rename=["hotel_city=guests"], retire=["check_in"])
    (line,) = predict(tmp_path / "new", ["book a room for two in cape town on monday"])
    assert [(each["label"], each["value"]) for each in line["slots"]] == [
        ("guests", "two"),
        ("guests", "cape town"),
    ]
    assert describe_model(tmp_path / "new")["labels"] == ["guests", "hotels"]


def test_a_frame_with_no_slot_is_learned_and_dev_data_alone_is_not_lost(tmp_path, frames):
    greetings = [{"text": f"hello there {n}", "intent": "greet", "spans": [], "split": "dev"} for n in range(20)]
    update(frames[0], greetings, tmp_path / "new")
    assert best(tmp_path / "new", greetings[:1]) == ["greet"]


def test_mistakes_get_a_clear_error_and_lose_nothing(tmp_path, intents, frames):
    (path, data), out, notes = intents, tmp_path / "out", tmp_path / "notes.csv"
    before = path.read_bytes()
    notes.write_text("mine")
    released = next((Path(__file__).parents[1] / "released/accrue").rglob("*.safetensors"))
    mistakes = {
        "itself": lambda: update(path, data, path),
        "is not a model": lambda: update(path, data, notes),
        "Unknown label 'add_alrm'": lambda: update(path, None, out, rename=["add_alrm=x"]),
        "takes OLD=NEW": lambda: update(path, None, out, rename=["add_alarm"]),
        "keeps its strategy": lambda: update(path, data, out, strategy="ncm"),
        "line 2: The utterance": lambda: update(path, [data[0], data[0] | {"text": "a " * 600}], out),
        "every intent": lambda: update(path, None, out, retire=describe_model(path)["labels"]),
        "has no slots.*is for intents with their slots": lambda: update(frames[0], data, out),
        "no label.*is for intents with no task label": lambda: update(path, [{"tokens": ["a"], "tags": ["B-a"]}], out),
        "cannot be updated: it lacks the strategy's state": lambda: update(released, data, out),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(ClnluError, match=message):
            mistake()
    assert (path.read_bytes(), notes.read_text(), out.exists()) == (before, "mine", False)


def test_a_file_says_what_it_is_and_a_newer_or_damaged_one_is_refused(tmp_path, intents):
    path = intents[0]
    assert all(each in clnlu("describe", path) for each in ("Strategy: replay", "Holds utterances: True", "add_alarm"))
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    (tmp_path / "damaged").write_bytes(content)
    safetensors.torch.save_file({}, tmp_path / "newer", {"clnlu-bench": json.dumps({"format_version": 3})})
    for name, message in {"damaged": "checksum", "newer": "Upgrade clnlu-bench"}.items():
        with pytest.raises(ClnluError, match=message):
            predict(tmp_path / name, ["hello"])
