import pytest

import clnlu_bench
from clnlu_bench.data.relabelling import Relabelling


def logs(later_name, later_text):
    """Music stops after February, and lights go on."""
    requests = [("PlayMusic", "play track")] * 2 + [(later_name, later_text)]
    return [
        {"date": f"2026-{month:02}-10", "text": f"{text} {month}{number}", "intent": intent}
        for month, music in enumerate(requests, start=1)
        for number in range(5)
        for intent, text in (music, ("light", "lamp on in room"))
    ]


def noticed(rows):
    return [each["message"] for each in clnlu_bench.inspect(rows)["problems"] if each["kind"] == "renamed_label"]


@pytest.mark.parametrize("later", [("music/play", "put on a song"), ("audio", "play track")])
def test_a_like_name_or_like_texts_are_noticed_by_date_or_by_order(later):
    rows = logs(*later)
    undated = [{"text": row["text"], "intent": row["intent"]} for row in rows]
    for each in (rows, rows[::-1], undated):
        (message,) = noticed(each)
        assert message.endswith(f"--rename PlayMusic={later[0]}")


def test_a_new_intent_and_a_file_sorted_by_intent_are_not():
    assert not noticed(logs("weather", "will it rain"))
    assert not noticed(
        sorted(
            ({"text": r["text"], "intent": r["intent"]} for r in logs("Radio", "play track")), key=lambda r: r["intent"]
        )
    )


def test_a_run_names_the_option_and_then_follows_it(tmp_path, caplog):
    rows = logs("music/play", "play track")
    clnlu_bench.write_own_board(rows, tmp_path, stream_by="month")
    assert "--rename PlayMusic=music/play" in caplog.text
    caplog.clear()
    board = clnlu_bench.write_own_board(
        rows, tmp_path, stream_by="month", rename=["PlayMusic=music/play"], retire=["light"]
    )
    (cell, _), *_ = clnlu_bench.run(board, dry_run=True).cells
    assert {u.intent for e in cell.stream.experiences for _, data in e.splits() for u in data} == {"music/play"}
    assert "--rename" not in caplog.text


EARLIER = Relabelling(names={"a": "b", "x": None, "p": "q"})


def test_changes_follow_one_another_and_can_be_undone():
    later = Relabelling(names={"b": "c", "x": "x", "q": "p"})
    assert EARLIER.then(later).names == {"a": "c", "b": "c", "q": "p"}
    assert EARLIER.then(EARLIER) == EARLIER


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({"a": None}, "'a' is now 'b'"),
        ({"x": "y"}, "'x' is retired"),
        ({"y": "a"}, "another label"),
        ({"y": "x"}, "another label"),
        ({"y": "z", "z": "y"}, "another label"),
    ],
)
def test_a_name_never_stands_for_two_labels(names, message):
    with pytest.raises(clnlu_bench.ClnluError, match=message):
        EARLIER.then(Relabelling(names=names))
