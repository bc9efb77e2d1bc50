from collections import Counter

import pytest
from cells import records_of

from clnlu_bench import ClnluError, registry, verify


@pytest.mark.parametrize("name", ["demo-intents", "demo-classes", "demo-frames"])
def test_each_later_intent_keeps_its_shots_and_all_else_stays(name):
    whole, few = (registry.scenario(name).stream(each) for each in ({}, {"scenario.shots": 3}))
    assert few.experiences[: few.base] == list(whole.experiences[: few.base])
    for before, after in zip(whole.experiences[few.base :], few.experiences[few.base :], strict=True):
        assert Counter(each.intent for each in after.train) == {each.intent: 3 for each in before.train}
        assert set(after.train) <= set(before.train) and (after.dev, after.test) == (before.dev, before.test)


def test_a_tagger_keeps_every_slot_type_in_few_utterances():
    for experience in registry.scenario("demo-slots").stream({"scenario.shots": 2}).experiences[1:]:
        types = Counter(tag for each in experience.train for tag in each.tags if tag[0] == "B")
        assert len(types) == 3 and min(types.values()) >= 2 and len(experience.train) <= 6


def test_a_record_states_its_shots_and_verifies(tmp_path):
    (record,) = records_of(tmp_path, "ncm", scenario="demo-classes", settings={"scenario.shots": 2})
    assert record.settings["scenario.shots"] == 2 and verify(tmp_path) == 1
    with pytest.raises(ClnluError, match=r"scenario\.shots"):
        registry.scenario("demo-classes").stream({"scenario.shots": 0})
