import re
from collections import Counter

import pytest

from clnlu_bench import ClnluError, registry

TASK_STREAMS = {  # tasks, base tasks, utterances in train, dev and test
    "taskdialog": (90, 30, [12_845, 2_569, 2_569]),
    "massive-zh": (90, 30, [7_200, 1_350, 2_250]),
    "euic-hard": (90, 30, [5_400, 1_800, 2_700]),
    "euic-1000": (1000, 100, [40_000, 10_000, 10_000]),
    "demo-intents": (8, 3, [480, 96, 192]),
}


def labels(experiences):
    return {utterance.intent for experience in experiences for utterance in experience.train}


def totals(stream):
    return [sum(len(getattr(each, split)) for each in stream.experiences) for split in ("train", "dev", "test")]


@pytest.mark.parametrize("name", TASK_STREAMS)
def test_task_streams_have_their_stated_sizes(build, name):
    stream = build(name)
    assert (len(stream.experiences), stream.base, totals(stream)) == TASK_STREAMS[name]


@pytest.mark.parametrize("name", TASK_STREAMS)
def test_every_label_of_a_task_is_trained_and_tested(build, name):
    for task in build(name).experiences:
        tested = Counter(utterance.intent for utterance in task.test)
        assert tested.keys() == labels([task]) == {utterance.intent for utterance in task.dev}
        assert 3 <= len(tested) <= 5
        assert min(tested.values()) >= 2


@pytest.mark.parametrize("name", TASK_STREAMS)
def test_no_text_comes_twice(build, name):
    texts = [each.text for task in build(name).experiences for _, data in task.splits() for each in data]
    assert len({re.sub(r"[\s.,?!']", "", text.lower()) for text in texts}) == len(texts)


def test_taskdialog_has_the_papers_26_labels(build):
    sources = Counter(label.partition(":")[0] for label in labels(build("taskdialog").experiences))
    assert sources == {"snips": 7, "facebook": 12, "top": 7}


def test_euic_1000_draws_on_every_english_set(build):
    sources = {label.partition(":")[0] for label in labels(build("euic-1000").experiences)}
    assert sources == {"snips", "facebook", "top", "banking", "clinc", "hwu"}


def test_a_shortened_stream_keeps_the_size_of_its_tasks(build):
    stream = build("euic-hard", tasks=12)
    assert (stream.base, totals(stream)) == (4, [720, 240, 360])


def test_new_labels_keep_arriving_in_euic_hard_and_recur(build):
    stream = build("euic-hard")
    tasks = stream.ordered(seed=1)
    assert tasks == list(stream.experiences)
    known = [len(labels(tasks[:end])) for end in (30, 45, 60, 75, 90)]
    assert known == sorted(set(known))
    base = labels(tasks[:30])
    uses = Counter(label for task in tasks[30:] for label in labels([task]) - base)
    assert uses.total() >= 2 * len(uses)


def test_without_test_splits_euic_hard_has_no_text_on_which_a_class_stream_is_scored(build):
    def texts(stream, *splits):
        utterances = (u for task in stream.experiences for split in splits for u in getattr(task, split))
        return {"".join(filter(str.isalnum, u.text.lower())) for u in utterances}

    scored = set().union(*(texts(build(f"{name}-classes"), "test") for name in ("clinc", "banking", "hwu")))
    clean, pooled = (build("euic-hard", test_splits=each) for each in (False, True))
    assert not scored & texts(clean, "train", "dev", "test")
    assert scored & texts(pooled, "dev")
    assert totals(clean) == totals(pooled)


def test_every_confusable_cluster_can_be_chosen(build):
    from clnlu_bench.scenarios._clusters import CONFUSABLE

    stream = build("euic-hard", clusters=",".join(CONFUSABLE), window=0, min_labels=4, max_labels=4)
    assert stream.shuffled
    assert {len(labels([task])) for task in stream.experiences} == {4}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"clusters": "fees,fess"}, "no cluster is named 'fess'"),
        ({"clusters": "fees,fees"}, "each once"),
        ({"clusters": "fees,cash", "base_clusters": 2}, "must leave a cluster"),
    ],
)
def test_euic_hard_refuses_unusable_clusters(settings, message):
    with pytest.raises(ClnluError, match=message):
        registry.scenario("euic-hard").settings.parse(settings)


def test_the_demo_has_enough_base_labels_and_new_ones_after(build):
    tasks = build("demo-intents").experiences
    assert 8 <= len(labels(tasks[:3])) < len(labels(tasks))


@pytest.mark.parametrize(
    ("name", "steps", "intents", "train_and_dev", "test"),
    [
        ("clinc-classes", 15, 150, 18_000, 4_500),
        ("banking-classes", 7, 77, 10_003, 3_080),
        ("hwu-classes", 8, 64, 10_030, 1_076),
        ("demo-classes", 4, 12, 432, 120),
    ],
)
def test_class_streams_hold_their_whole_data_set(build, name, steps, intents, train_and_dev, test):
    stream = build(name)
    assert [len(labels([step])) for step in stream.experiences] == [intents // steps] * steps
    assert len(labels(stream.experiences)) == intents
    assert (sum(totals(stream)[:2]), totals(stream)[2]) == (train_and_dev, test)


def test_a_class_stream_is_shortened_to_its_first_steps(real_data):
    scenario = registry.scenario("hwu-classes")
    assert scenario.stream({"scenario.steps": 3}).experiences == scenario.stream({}).experiences[:3]
