import calendar
import json
import random

import pytest

from clnlu_bench import ClnluError, OwnDataSettings, export, own_stream, registry
from clnlu_bench.data import limits


def rows(groups, column="month", intents="ab", size=10):
    return [
        {"text": f"{intent} {place} {number}", "intent": intent, column: group}
        for place, group in enumerate(groups)
        for intent in intents
        for number in range(size)
    ]


@pytest.fixture
def cut(tmp_path):
    def build(data, stream_by="month", test=None, **options):
        files = {name: tmp_path / f"{name}.jsonl" for name, each in (("data", data), ("test", test)) if each}
        for path, content in zip(files.values(), (data, test), strict=False):
            path.write_text("\n".join(map(json.dumps, content)))
        return own_stream(OwnDataSettings(**files, stream_by=stream_by, **options))

    return build


def names(stream):
    return [experience.name for experience in stream.experiences]


@pytest.mark.parametrize(
    "dates",
    [
        ["2024-02-03", "2023-12-31T23:59:00+02:00", "2024-01-15 08:00", "2024-01-20"],
        ["2024-02", "2023-12", "2024-01"],
        ["3/2/2024", "31/12/2023", "15/1/2024"],
        ["2/3/24", "12/31/23", "1/15/24 8:00 PM"],
        ["03.02.2024", "31.12.2023", "15.01.2024"],
        ["3 Feb 2024", "December 31, 2023", "Jan-24"],
        ["2024年2月3日", "2023年12月", "2024/1/15"],
        ["Februar 2024", "Dezember 2023", "15. Januar 2024"],
        ["3 février 2024", "31 de diciembre de 2023", "15 января 2024"],
        ["Sat, 03 Feb 2024 10:00:00 GMT", "Sun, 31 Dec 2023 23:30:00 -0800", "Mon Jan 15 20:19:24 +0000 2024"],
        ["Feb-24", "Dec-23", "Jan-24"],
        [45325, 45291, 45306.5],
        [20240203, 20231231, 20240115],
        [1706950000, 1704000000, 1705300000000],
    ],
)
def test_dates_are_cut_into_months_in_time_order(cut, dates):
    stream = cut(rows(dates))
    assert (names(stream), stream.shuffled, stream.kind) == (
        ["2023-12", "2024-01", "2024-02"],
        False,
        "classes",
    )


@pytest.mark.parametrize(
    ("stream_by", "period", "expected"),
    [("week", None, ["2024-W23", "2025-W01"]), ("Date", "quarter", ["2024-Q2", "2024-Q4"])],
)
def test_periods_of_a_date_column(cut, stream_by, period, expected):
    assert names(cut(rows(["2024-12-30", "2024-06-03"], "date"), stream_by, period=period)) == expected


@pytest.mark.parametrize(
    ("column", "values", "expected", "shuffled"),
    [
        ("month", ["Jan", "november", "Dec"], ["November", "December", "January"], False),
        ("Monat", ["März", "Januar", "Februar"], ["Januar", "Februar", "März"], False),
        ("fecha", ["17/02/26", "05/01/26"], ["2026-01", "2026-02"], False),
        ("received", ["17/02/26", "05/01/26"], ["2026-01", "2026-02"], False),
        ("month", calendar.month_abbr[1:], calendar.month_name[1:], False),
        ("week", ["2025-W01", "2024-W52"], ["2024-W52", "2025-W01"], False),
        ("version", ["1.2.11", "1.2.10"], ["1.2.10", "1.2.11"], False),
        ("batch", [11, 12, 1, 2], ["1", "2", "11", "12"], False),
        ("month", [10, 2, 1], ["1", "2", "10"], False),
        ("quarter", ["Q1 2024", "Q4 2023"], ["Q4 2023", "Q1 2024"], False),
        ("release", ["1.10", "1.2.3", "1.2"], ["1.2", "1.2.3", "1.10"], False),
        ("task", ["t10", "t2"], ["t2", "t10"], True),
        ("domain", ["travel", "NA", "banking"], ["travel", "NA", "banking"], True),
    ],
)
def test_the_order_of_other_values(cut, column, values, expected, shuffled):
    stream = cut(rows(values, column), column)
    assert (names(stream), stream.shuffled) == (expected, shuffled)


JULY_TO_JUNE = [*range(7, 13), *range(1, 7)]


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("month", [11, 12, 1, 2]),
        ("month", [2, 11, 1, 12]),
        ("Monat", JULY_TO_JUNE),
        ("month", JULY_TO_JUNE[::-1]),
        ("month", [calendar.month_name[each] for each in JULY_TO_JUNE]),
        ("period", ["week 51", "week 52", "week 1"]),
        ("period", ["Q3", "Q4", "Q1"]),
        ("date", ["Dec 28", "Jan 05", "Jan 19"]),
        ("sent", ["Dec 28", "Jan 05", "Jan 19"]),
        ("date", ["Dec-28", "Jan-05", "Jan-19"]),
        ("date", ["28/12", "5/1"]),
        ("date", ["25/12/28", "26/01/05", "26/01/19"]),
        ("month", ["winter", "spring"]),
        ("day", ["Friday", "Monday"]),
    ],
)
def test_an_order_that_the_values_leave_open_must_be_named(cut, column, values):
    with pytest.raises(ClnluError, match="--order"):
        cut(rows(values, column), column)
    stream = cut(rows(values, column), column, order=",".join(map(str, values[::-1])))
    assert (names(stream), stream.shuffled) == (list(map(str, values[::-1])), False)


def test_the_order_can_name_periods_and_is_told(cut, caplog):
    caplog.set_level("INFO")
    cut(rows(["2024-01-05", "2024-01-06", "2024-02-05"]), order=["2024-02", "2024-01"])
    assert caplog.messages == ["Order for every seed: 2024-02, 2024-01."]


def test_ambiguous_dates_need_their_format(cut):
    data = rows(["01/02/2024", "02/01/2024"])
    with pytest.raises(ClnluError, match=r"line 1: '01/02/2024'.*--date-format %d/%m/%Y or --date-format %m/%d/%Y"):
        cut(data)
    assert cut(data, date_format="%d/%m/%Y").experiences[0].train[0].text.split()[1] == "1"


def test_the_split_keeps_repeats_on_one_side_whatever_the_order(cut):
    data = rows(["2024-01"], size=50)
    data += [{**row, "text": row["text"].upper(), "month": "2024-02"} for row in data[::2]] + data[:30]

    def sides(stream):
        return {(u.text.lower(), split) for e in stream.experiences for split, part in e.splits() for u in part}

    found = sides(cut(data))
    assert len(found) == len(dict(found)) == 100
    assert [sum(split == each for _, split in found) for each in ("train", "dev", "test")] == [70, 10, 20]
    assert sides(cut(random.Random(0).sample(data, len(data)))) == found != sides(cut(data, split_seed=1))


def test_tiny_classes_keep_a_text_to_train_on(cut):
    stream = cut(rows([1], size=1) + rows([2, 2], intents="c", size=1))
    assert [(len(e.train), len(e.dev), len(e.test)) for e in stream.experiences] == [(2, 0, 0), (1, 0, 1)]


def test_a_test_file_is_used_whole(cut):
    test = [*rows(["2024-01", "2024-09"], size=1), {"text": "undated", "intent": "a"}]
    stream = cut(rows(["2024-01", "2024-02"]), test=test)
    assert [(len(e.train), len(e.dev), len(e.test)) for e in stream.experiences] == [(18, 2, 2), (18, 2, 0)]
    assert len(stream.unsliced_test) == 3


def test_classes_tasks_and_base(cut):
    stream = cut(rows([1], intents="abcdefg"), "classes", base=2)
    assert (stream.kind, len(stream.experiences), stream.base) == ("classes", 3, 2)
    assert cut(rows([1], intents="abcd"), "classes", steps=4, task_known=True).kind == "tasks"
    assert cut(rows("xy", "task"), "task").kind == "tasks"
    assert cut(rows("xy", "task"), "task", task_known=False).kind == "classes"


def test_slots_are_learned_where_there_are_any(cut):
    data = rows([1, 2])
    data[0]["spans"] = [[0, 1, "letter"]]
    stream = cut(data)
    assert stream.kind == "slots"
    assert {each.tags for each in stream.experiences[1].train} == {("O", "O", "O")}
    assert cut(data, learn="intents").kind == "classes"


@pytest.mark.parametrize(("name", "options"), [("demo-slots", {}), ("demo-intents", {"task_known": True})])
def test_an_export_reads_back_as_the_same_stream(tmp_path, name, options):
    scenario = registry.scenario(name)
    original = scenario.build(scenario.settings())
    path = export(name, tmp_path / "all.jsonl")
    settings = OwnDataSettings(data=path, stream_by="experience", base=original.base, **options)
    assert registry.scenario("own-data").build(settings).fingerprint == original.fingerprint


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (rows([1, 2]), {"stream_by": "mnth"}, "Did you mean 'month'"),
        (rows([1, 2, None]), {}, "line 41: it has no value.*--skip-unusable"),
        (rows(["2024-01-05", "2024-01-06"]), {}, "gives 1 experience.*--period"),
        (rows([1, 2, 3]), {"order": "2,1"}, "line 41: --order lacks '3'"),
        (rows([1, 2]), {"order": "2,1,4"}, "'4', which no row has"),
        (rows(["2024-01-05", "2024-13-02"]), {}, "'2024-13-02' is not a date"),
        (rows([1, 2]), {"base": 2}, "Lower --base"),
        (rows(["2024-01-05", "2024-02-05", "soon"]), {}, "line 41: 'soon' is not a date"),
        (rows([1, 2]), {"learn": "slots"}, "has no slots"),
        (rows([1, 2]), {"task_known": True, "test": rows([3])}, "test.jsonl, line 1.*--task-unknown"),
        (rows(range(limits.EXPERIENCES + 1), "id", "a", 1), {"stream_by": "id"}, "5,000 experiences"),
    ],
)
def test_refusals(cut, data, options, message):
    with pytest.raises(ClnluError, match=message):
        cut(data, **options)


def test_unusable_rows_are_left_out_on_request(cut):
    assert names(cut([*rows([1, 2, None]), {"text": ""}], skip_unusable=True)) == ["1", "2"]
