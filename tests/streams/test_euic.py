from fractions import Fraction

import pytest

from clnlu_bench import ClnluError, Utterance
from clnlu_bench.streams.euic import Drift, EuicSettings, euic_stream

CLUSTERS = {name: [f"{name}{number}" for number in range(6)] for name in "abcdef"}


def corpus(each):
    labels = [label for cluster in CLUSTERS.values() for label in cluster]
    return [Utterance(f"{label} text {number}", label) for label in labels for number in range(each)]


def build(utterances, sizes=(10, 5, 10), drift=None, clusters=CLUSTERS, **settings):
    return euic_stream(utterances, clusters, sizes, EuicSettings.parse(settings), drift)


def labels(task):
    return {utterance.intent for utterance in task.train}


def topics(stream):
    return "".join(task.name[-1] for task in stream.experiences)


def test_a_task_keeps_to_its_cluster():
    assert all(labels(task) <= set(CLUSTERS[task.name[-1]]) for task in build(corpus(200)).experiences)


def test_fractional_sizes_add_up():
    stream = build(corpus(50), sizes=(Fraction(43, 4), 5, 10), tasks=4)
    assert [len(task.train) for task in stream.experiences] == [10, 11, 11, 11]


def test_repeats_and_ambiguous_texts_are_no_supply():
    utterances = [Utterance(f"{label} {number}", label) for label in "xy" for number in range(5)]
    settings = {"sizes": (2, 2, 6), "clusters": {"a": "xy"}, "tasks": 1, "min_labels": 2, "max_labels": 2}
    assert build(utterances, **settings).base == 1
    for spoiled in ([*utterances[1:], Utterance("X  1?", "x")], [*utterances, Utterance("x 1", "y")]):
        with pytest.raises(ClnluError, match="texts for only 0 tasks"):
            build(spoiled, **settings)


def test_topics_drift_in_order_for_every_seed():
    stream = build(corpus(200), drift=Drift(base_clusters=2, window=1), tasks=18, base_tasks=6)
    assert set(topics(stream)[:6]) <= {"a", "b"}
    assert topics(stream)[6:] == "cccdddeeefff"
    assert stream.ordered(1) == stream.ordered(0)


def test_an_earlier_topic_returns_when_the_current_one_runs_out():
    clusters = {"a": CLUSTERS["a"], "b": CLUSTERS["b"][:3]}
    stream = build(corpus(20), (9, 3, 6), Drift(1, 1), clusters, tasks=6, base_tasks=1, max_labels=3)
    assert topics(stream) == "abbbaa"


@pytest.mark.parametrize("clusters", ["a", "ab", "abc", "abcd", "abcde", "abcdef"])
def test_no_task_outgrows_the_base(clusters):
    stream = build(corpus(200), clusters={name: CLUSTERS[name] for name in clusters}, tasks=20, base_tasks=1)
    base, *later = (len(labels(task)) for task in stream.experiences)
    assert max(later) <= base


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, (90, 30)),
        ({"tasks": 31}, (31, 30)),
        ({"tasks": 30}, (30, 10)),
        ({"tasks": "12"}, (12, 4)),
        ({"tasks": 1}, (1, 1)),
        ({"tasks": 12, "base_tasks": 9}, (12, 9)),
        ({"base_tasks": 9}, (90, 9)),
    ],
)
def test_the_base_shrinks_with_a_short_stream(given, expected):
    settings = EuicSettings.parse(given)
    assert (settings.tasks, settings.base_tasks) == expected


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tasks": 0}, "tasks"),
        ({"tasks": "many"}, "tasks"),
        ({"tasks": 5, "base_tasks": 6}, "cannot exceed tasks"),
        ({"min_labels": 6}, "cannot exceed max_labels"),
        ({"max_labels": 6}, "room for 5 labels"),
        ({"tasks": 1000}, "lower scenario.tasks"),
        ({"clusters": {"a": ["a0", "a1", "a22"]}}, "Did you mean 'a2'"),
    ],
)
def test_refuses_what_cannot_be_built(settings, message):
    with pytest.raises(ClnluError, match=message):
        build(corpus(20), **settings)
