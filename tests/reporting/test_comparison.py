from dataclasses import replace

import pytest
from fake_records import CPU, GPU, fake_board, fake_failure, fake_record, fake_row, fake_stream

from clnlu_bench.records.schema import Code, EncoderInfo, Record
from clnlu_bench.reporting import tables
from clnlu_bench.reporting.advice import advice
from clnlu_bench.reporting.forgotten import most_forgotten
from clnlu_bench.reporting.grouping import comparisons


def ranks(comparison):
    return {title: {s.entry.label: s.rank for s in league} for title, league in comparison.leagues.items()}


def lines(table):
    return {row[0].text: [cell.text + cell.detail for cell in row[1:]] for row in table.rows}


def test_categories_rank_apart_and_near_rows_share_a_rank():
    [found] = comparisons(fake_board())
    assert ranks(found) == {
        "Rehearsal-free": {"c-progmodel": 1, "freeze": 1, "ft": 3},
        "Rehearsal": {"replay": 1},
        "Bounds": {"joint": 1},
    }


def test_the_advice_shows_a_tie_and_which_of_the_two_is_quicker():
    rows = fake_row("slow", skill=1, seconds=9), fake_row("quick", skill=0.995), fake_row("bad", skill=0.2, seconds=0.1)
    found = advice(*comparisons(record for row in rows for record in row))
    assert (found.best.label, [each.label for each in found.tied]) == ("slow", ["quick"])
    assert found.remarks[0] == "Of those, quick updates 9 times as fast."


def test_the_advice_is_the_best_row_whatever_it_stores_and_never_a_bound_or_a_point_of_a_sweep():
    unfit = [*fake_row("joint", skill=1, category="bound"), *fake_row("mell[gamma=1]", skill=1)]
    rows = [*fake_row("replay", skill=0.9, category="rehearsal"), *fake_row("accrue", skill=0.3)]
    found = advice(*comparisons(unfit + rows))
    assert (found.best.label, found.tied) == ("replay", []) and "no utterances, the best is accrue" in found.remarks[-1]
    assert advice(*comparisons(unfit)) is advice(*comparisons(fake_row("ft", protocol=1))) is None


def test_bold_marks_the_best_of_a_scenarios_block():
    rows = {"a": (0.9, "rehearsal-free"), "b": (0.5, "rehearsal-free"), "c": (1, "rehearsal")}
    records = [fake_record(r, skill=s, category=c, scenario=on) for r, (s, c) in rows.items() for on in ("x", "y")]
    table = tables.score_by_scenario(*comparisons(records))
    assert [row[0].text for row in table.rows if row[-1].best] == ["c", "c"]


def column(table, title):
    return {label: cells[table.columns.index(title) - 1] for label, cells in lines(table).items()}


def test_gaps_are_to_the_best_bound_on_the_boards_encoder():
    other = EncoderInfo(name="bigger", revision="1")
    weak, best = fake_row("joint", skill=0, category="bound"), fake_row("shared", (0, 1), skill=0.6, category="bound")
    giant = fake_record("giant", skill=1, category="bound", encoder=other)
    table = tables.leaderboard(*comparisons([*weak, *best, giant, *fake_row("ft", skill=0)]))
    mean = sum(record.steps[-1].scores["slot_f1"] for record in best) / 2
    gaps = column(table, "Gap")
    assert gaps["ft"].startswith(f"{mean:.2f} ±") and gaps["ft"].endswith("(2)")
    assert (gaps["joint"], gaps["shared"]) == (gaps["ft"], "–")
    assert "too weak" not in table.note


def test_a_row_above_every_bound_is_a_fault_of_the_bounds():
    table = tables.leaderboard(*comparisons([*fake_row("joint", skill=0, category="bound"), *fake_row("ft", skill=1)]))
    assert column(table, "Gap")["ft"] == "-100.00 ± 0.00 (3)"
    assert "too weak: the paired test puts ft above" in table.note


def test_our_method_is_marked_under_any_name_and_no_other_is():
    [found] = comparisons([*fake_row("renamed", strategy="accrue", skill=1), *fake_row("accrue", strategy="mine.py")])
    assert [*lines(tables.leaderboard(found))] == ["renamed (ours)", "accrue"]
    assert advice(found).best.label == "renamed (ours)"


def test_forgetting_is_compared_on_one_schedule_and_transfer_on_any():
    stream, rows = fake_stream("tasks", 7), (("a", 3), ("b", 3), ("dense", 1))
    records = [fake_record("x", stream=stream, decay=0.1, every=every) for _, every in rows]
    [found] = comparisons(r.model_copy(update={"row": row}) for r, (row, _) in zip(records, rows, strict=True))
    lost = column(tables.forgetting(found), "Forgetting")
    assert lost["dense"] == "other schedule" and float(lost["a"].split()[0]) > 0
    assert "Forgetting" not in tables.leaderboard(found).columns
    assert len({*column(tables.leaderboard(found), "Backward transfer").values()}) == 1
    assert "Forgetting" in tables.leaderboard(*comparisons(records[2:])).columns


def test_one_seed_is_shown_as_one_seed():
    [found] = comparisons(
        [*fake_row("many", skill=1), fake_record("one", skill=0.5), fake_record("apart", 9, skill=0.1)]
    )
    shown = lines(tables.final_scores(found))
    assert shown["many"] == ["1", "100.00 ± 0.00 (3)", "100.00 ± 0.00 (3)", "–"]
    assert shown["one"][1].endswith(" (1)") and "±" not in shown["one"][1]
    assert (shown["one"][3], shown["apart"][3]) == ("<0.001†", "untested")


@pytest.mark.parametrize(
    "change", [{"stream": fake_stream(size=10)}, {"split": "dev"}, {"protocol": 1}, {"board": "b"}]
)
def test_other_streams_are_not_compared(change):
    found = comparisons([*fake_row("ft"), fake_record("ft", 3, **change)])
    assert sorted(each.entries[0].score.seeds for each in found) == [1, 3]
    assert len({each.title for each in found}) == 2


@pytest.mark.parametrize(
    "change",
    [
        {"hardware": GPU},
        {"hardware": CPU.model_copy(update={"processor": "Other"})},
        {"encoder": EncoderInfo(name="bigger", revision="1")},
        {"base_settings": {"train.lr": 1}},
        {"seed": 0, "key": "other code"},
    ],
)
def test_other_set_ups_are_not_averaged(change):
    [found] = comparisons([*fake_row("ft"), fake_record("ft", **{"seed": 3} | change)])
    assert sorted(entry.score.seeds for entry in found.entries) == [1, 3]
    assert len({entry.label for entry in found.entries}) == 2


def test_a_record_from_two_sources_counts_once():
    [found] = comparisons(fake_row("ft") + fake_row("ft"))
    assert [entry.score.seeds for entry in found.entries] == [3]


def test_another_encoder_ranks_apart():
    [found] = comparisons([*fake_row("ft"), fake_record("cnn", encoder=EncoderInfo(name="textcnn", revision="1"))])
    assert ranks(found)["Rehearsal-free, other encoder: textcnn"] == {"cnn": 1}


def test_another_revision_of_the_same_encoder_is_named():
    usual, half = (EncoderInfo(name="mini", revision=revision) for revision in ("1", "1+float16"))
    [found] = comparisons([*fake_row("ft", encoder=usual), fake_record("mine", encoder=half)])
    assert ranks(found) == {"Rehearsal-free": {"ft": 1}, "Rehearsal-free, other encoder: mini@1+float16": {"mine": 1}}


def test_scores_rank_across_hardware_but_times_do_not():
    [found] = comparisons([*fake_board(), *fake_row("mine", skill=1, seconds=0.001, hardware=GPU)])
    shown = lines(tables.leaderboard(found))["mine"]
    assert shown[0] == "1" and "other hardware" in shown
    assert [len(rows) for rows in tables.training_time(found).groups.values()] == [1, 5]


def test_a_time_with_other_threads_is_left_out():
    odd = fake_record("ft", 3, seconds=100, hardware=CPU.model_copy(update={"threads": 1}))
    [entry] = comparisons([*fake_row("ft"), odd])[0].entries
    assert (entry.score.seeds, entry.estimate("update_seconds").seeds) == (4, 3)


def test_a_mean_over_scenarios_needs_them_all():
    records = [
        *fake_row("ft", skill=1),
        *fake_row("ft", (0, 1), skill=0, scenario="two"),
        *fake_row("half", skill=0.5),
    ]
    [found] = comparisons(records)
    shown = lines(tables.final_scores(found))
    assert (shown["ft"][1], shown["half"][0]) == ("50.00 ± 0.00 (2)", "incomplete")
    assert ranks(found.parts[0]) == {"Rehearsal-free": {"ft": 1, "half": 2}}


def test_a_pooled_slice_is_not_averaged_over_seeds_that_order_it_differently():
    stream = fake_stream()
    stream = replace(stream, experiences=[replace(e, test_slice="all") for e in stream.experiences])
    # Each row does the same on every seed, so more seeds must not make the test set look larger.
    one, other = (fake_record(row, stream=stream, skill=skill) for row, skill in (("a", 0.9), ("b", 0.8)))

    def turned(record):
        piece = record.slices[0].model_copy(update={"utterances": record.slices[0].utterances[::-1]})
        return Record.of(
            **record.model_dump() | {"seed": 1, "order": record.order[::-1], "steps": record.steps}, slices=[piece]
        )

    [alone], [both] = comparisons([one, other]), comparisons([one, other, turned(one), turned(other)])
    assert both.entries[0].minus(both.entries[1]).p == pytest.approx(alone.entries[0].minus(alone.entries[1]).p)


def test_failed_and_missing_cells_are_visible():
    records, failures = fake_row("ft", (0, 1)), [fake_failure("ft", seed=2), fake_failure()]
    assert lines(tables.final_scores(comparisons(records, failures)[0]))["broken"][0] == "failed"
    assert lines(tables.coverage(records, failures, [("ft", "fake-slots", 3), ("mell", "fake-slots", 0)])) == {
        "broken": ["failed: 0"],
        "ft": ["0, 1; failed: 2; missing: 3"],
        "mell": ["missing: 0"],
    }


def test_the_most_forgotten_label_is_the_oldest():
    [found] = comparisons([fake_record("ft", skill=1, decay=0.34), fake_record("freeze", skill=1)])
    rows = [[cell.text for cell in row] for row in most_forgotten(found).rows]
    assert rows[0] == ["ft", "label0", "100.0", "0.0", "100.0", "10.0"]
    assert {row[0] for row in rows} == {"ft"}


def test_seeds_of_two_versions_of_a_strategy_are_never_averaged():
    old, new = (Code(strategy=digest) for digest in ("old", "new"))
    records = [*fake_row("mine", (0, 2), skill=0, code=old), fake_record("mine", 1, skill=1, code=new)]
    [found] = comparisons(records)
    assert {e.label: e.score.mean for e in found.entries} == {
        "mine (code of seeds 0 2)": 0,
        "mine (code of seed 1)": 100,
    }


def test_own_records_never_change_what_is_usual_or_the_bound():
    other = {"encoder": EncoderInfo(name="bigger", revision="1"), "hardware": GPU}
    own = [record for row in "abc" for record in fake_row(row, **other)]
    published = [*fake_row("joint", category="bound"), *fake_row("ft", skill=0.5)]
    [alone] = comparisons([], published=published)
    [found] = comparisons([*own, *fake_row("top", skill=1, category="bound")], published=published)
    before, after = (column(tables.leaderboard(each), "Gap") for each in (alone, found))
    assert (found.hardware, after["ft"]) == (CPU, before["ft"])
    assert ranks(found)["Rehearsal-free"] == {"ft": 1}


def test_a_board_published_from_both_devices_has_a_comparison_for_each_with_the_gpu_first():
    halved = EncoderInfo(name=fake_record().encoder.name, revision="abc-float16")
    published = [*fake_row("ft"), *fake_row("ft", hardware=GPU, encoder=halved)]
    first, second = comparisons(fake_row("mine", skill=1, hardware=GPU), published=published)
    assert (first.title, ranks(first)) == ("fake-slots, on a GPU", {"Rehearsal-free": {"mine": 1, "ft": 2}})
    assert (second.title, ranks(second)) == ("fake-slots, on a CPU", {"Rehearsal-free": {"ft": 1}})
    assert "float16" in tables.leaderboard(first).note and "float16" not in tables.leaderboard(second).note
