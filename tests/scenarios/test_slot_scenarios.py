"""The slot streams against Table 1 of Shen, Zeng and Jin (2019)."""

from collections import defaultdict
from itertools import pairwise

import pytest

TABLE_1 = {
    "atis": [3666, 423, 232, 266, 391],
    "snips-add-to-playlist": [1417, 259, 259],
    "snips-book-restaurant": [995, 487, 486],
    "snips-get-weather": [805, 592, 591],
    "snips-play-music": [1546, 210, 210],
    "snips-rate-book": [822, 539, 538],
    "snips-search-creative-work": [690, 631, 630],
    "snips-search-screening-event": [883, 472, 471],
}
SNIPS = list(TABLE_1)[1:]


def utterances(stream):
    return [each for experience in stream.experiences for _, data in experience.splits() for each in data]


@pytest.mark.parametrize("name", TABLE_1)
def test_groups_have_the_papers_sizes(build, name):
    sizes = [(len(group.train) + len(group.dev), len(group.dev)) for group in build(name).experiences]
    assert sizes == [(size, size // 10) for size in TABLE_1[name]]


def test_atis_groups_have_the_papers_vocabularies(build):
    groups = [[*group.train, *group.dev] for group in build("atis").experiences]
    assert [len({word for each in group for word in each.tokens}) for group in groups] == [
        706,
        301,
        271,
        312,
        309,
    ]


def test_atis_is_scored_on_the_standard_test_set(build):
    stream = build("atis")
    assert sum(len(piece.utterances) for piece in stream.slices(0, "test")) == 893
    assert len(stream.unsliced_test) == 5  # the utterances whose intents occur only in test


@pytest.mark.parametrize("name", SNIPS)
def test_snips_has_two_test_slices(build, name):
    base, rest = build(name).slices(0, "test")
    assert (base.name, rest.name, len(base.utterances) + len(rest.utterances)) == ("base", "rest", 100)


def test_snips_domains_holds_every_domain_whole(build):
    stream = build("snips-domains")
    sizes = [(len(domain.train) + len(domain.dev), len(domain.test)) for domain in stream.experiences]
    assert sizes == [(sum(TABLE_1[name]), 100) for name in SNIPS]
    assert len({tag for each in utterances(stream) for tag in each.tags if tag.startswith("B-")}) == 39
    assert any("🍕" in each.tokens for each in utterances(stream))


@pytest.mark.parametrize("name", ["atis", "snips-domains", "demo-slots"])
def test_words_are_lower_case_and_tags_are_iob2(build, name):
    for each in utterances(build(name)):
        assert each.text == each.text.lower() == " ".join(each.tokens)
        assert len(each.tokens) == len(each.tags) == len(each.text.split())
        assert all(tag[0] != "I" or tag[2:] == before[2:] for before, tag in pairwise(("O", *each.tags)))


def test_the_demo_renames_slots_but_never_contradicts_itself(build):
    everything = utterances(build("demo-slots"))
    assert len({each.text for each in everything}) == len(everything)
    tags_of = defaultdict(set)
    for each in everything:
        for word, tag in zip(each.tokens, each.tags, strict=True):
            tags_of[word].add(tag)
    assert tags_of["monday"] == {"B-check_in", "B-meal_day", "B-show_day"}
