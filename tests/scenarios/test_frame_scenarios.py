import logging

import pytest

from clnlu_bench import registry
from clnlu_bench.data.words import is_english


def spans(utterances):
    return sum(tag[0] == "B" for each in utterances for tag in each.tags)


def test_hwu_has_the_counts_of_its_source_and_each_domain_once(build):
    experiences = build("hwu-frames").experiences
    learned, test = (
        [u for e in experiences for split in splits for u in getattr(e, split)]
        for splits in (("train", "dev"), ("test",))
    )
    assert (len(experiences), len(learned), len(test), spans(learned), spans(test)) == (9, 9960, 1076, 8253, 880)
    domains = [domain for each in experiences for domain in {u.intent.partition("_")[0] for u in each.train}]
    assert len(domains) == len(set(domains)) == 18


def test_mtop_says_that_it_drops_six_rows(real_data, caplog):
    with caplog.at_level(logging.INFO):
        stream = registry.scenario("mtop-languages").stream({"scenario.train": 9999})
    assert [len(each.train) for each in stream.experiences] == [7280] * 5 + [7274]
    assert "Left out 6 rows of MTOP's train_th.txt" in caplog.text


def test_slot_types_share_out_the_types_and_the_training_data(build):
    steps, domains = build("slot-types").experiences, build("snips-domains").experiences
    assert sum(len(each.slot_types) for each in steps) == len(set().union(*(each.slot_types for each in steps))) == 39
    assert sum(len(each.train) for each in steps) == sum(len(each.train) for each in domains)
    assert all(spans([each]) for step in steps for each in step.marked(step.train))


@pytest.mark.parametrize("name", ["atis", "snips-domains", "hwu-frames", "banking-classes", "mtop-languages"])
def test_english_is_told_from_other_languages(build, name):
    for experience in build(name).experiences:
        expected = name != "mtop-languages" or experience.name == "en"
        assert is_english([each.text for each in experience.train[:900]]) == expected
