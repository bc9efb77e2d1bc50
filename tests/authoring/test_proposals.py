import math

import pytest

from clnlu_bench.authoring.proposals import next_round, propose
from clnlu_bench.boards.search import Range, RowSearch, Trial

RATE = Range(low=0.01, high=1, widest=(0.001, 10), log=True, integer=False)


def search_for(score, present, **ranges):
    """A whole search of a known function, read back from JSON after each round as after a restart."""
    nothing = {"fingerprints": {}, "base_settings": {}, "fixed": {}, "defaults": {}}
    search = RowSearch(strategy="any", seed=1000, budget=8, ranges=ranges, **nothing)
    while not search.finished:
        search, points = propose(search, present)
        trials = search.trials + [Trial(settings=point, score=score(**point)) for point in points]
        search = RowSearch.model_validate_json(search.model_copy(update={"trials": trials}).model_dump_json())
    return search


def peak_at(best):
    return lambda rate: 90 - abs(math.log10(rate / best))


def test_a_best_value_inside_its_range_takes_eight_different_trials_the_present_one_first():
    rates = [trial.settings["rate"] for trial in search_for(peak_at(0.1), {"rate": 0.1}, rate=RATE).trials]
    assert rates[0] == 0.1 and len(rates) == len({*rates}) == 8
    assert all(0.01 <= rate <= 1 for rate in rates)


@pytest.mark.parametrize(("best", "present", "further"), [(1000, 1, [3.16, 10]), (1e-6, 0.01, [0.00316, 0.001])])
def test_a_range_whose_best_lies_at_its_edge_is_widened_once(best, present, further):
    search = search_for(peak_at(best), {"rate": present}, rate=RATE)
    assert [trial.settings["rate"] for trial in search.trials[8:]] == further
    assert (search.ranked[0].settings["rate"], search.widened) == (further[-1], ["rate"])


def test_a_range_that_ends_at_a_limit_is_not_widened():
    share = Range(low=0, high=1, widest=(0, 1), log=False, integer=False)
    assert len(search_for(lambda share: share, {"share": 1}, share=share).trials) == 8


def test_a_small_space_is_tried_once_and_a_tie_keeps_the_present_value():
    count = Range(low=1, high=3, widest=(1, 3), log=False, integer=True)
    search = search_for(lambda count: 50, {"count": 2}, count=count)
    assert sorted(trial.settings["count"] for trial in search.trials) == [1, 2, 3]
    assert search.ranked[0].settings == {"count": 2}
    assert len(search_for(lambda: 50, {}).trials) == 1


def test_a_failed_trial_never_wins():
    search = search_for(lambda rate: None if rate == 0.1 else 0, {"rate": 0.1}, rate=RATE)
    assert search.ranked[-1] == Trial(settings={"rate": 0.1}, score=None)


def test_a_search_that_moves_to_other_hardware_runs_its_earlier_trials_again():
    ranges = {"rate": Range(low=0, high=1, widest=(0, 1), log=False, integer=False)}
    fields = {"strategy": "a", "seed": 0, "fingerprints": {}, "base_settings": {}, "fixed": {}, "defaults": {}}
    search, rounds = RowSearch(**fields, budget=8, ranges=ranges), []
    while not search.finished:
        search, points = next_round(search, {"rate": 0.5})
        hardware, shift = ("new", 20) if rounds else ("old", 0)
        scores = {n: 50 - abs(point["rate"] - 0.5) + shift for n, point in points.items()}
        search = search.with_trials({n: Trial(settings=points[n], score=scores[n], hardware=hardware) for n in points})
        rounds.append(list(points))
    assert rounds == [[0, 1, 2, 3], [4, 5, 6, 7], [0, 1, 2, 3], []]
    assert search.ranked[0] == Trial(settings={"rate": 0.5}, score=70, hardware="new")
