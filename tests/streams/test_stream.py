from dataclasses import replace

import pytest

from clnlu_bench import ClnluError, Experience, Stream, Utterance
from clnlu_bench.streams.stream import UNSLICED


def experience(name, test_slice=None):
    train, dev, test = ([Utterance(f"{name} {split}", name)] for split in ("train", "dev", "test"))
    return Experience(name, train, dev, test, test_slice)


def order(stream, seed):
    return "".join(each.name for each in stream.ordered(seed))


STREAM = Stream("tasks", [experience(name) for name in "abcdefgh"], base=2)


def test_seeds_shuffle_only_what_follows_the_base():
    orders = [order(STREAM, seed) for seed in range(4)]
    assert orders[0] == "abcdefgh"
    assert len(set(orders)) == 4
    assert all(each.startswith("ab") and sorted(each) == list("abcdefgh") for each in orders)
    assert order(replace(STREAM, shuffled=False), 3) == "abcdefgh"


def test_slices_follow_a_seeds_order():
    slices = STREAM.slices(1, "test")
    assert "".join(piece.name for piece in slices) == order(STREAM, 1)
    assert [piece.task for piece in slices] == [0, 1, 2, 3, 4, 5, 6, 7]
    assert [piece.learned_at for piece in slices] == [1, 1, 2, 3, 4, 5, 6, 7]


def test_only_test_data_is_pooled_or_unsliced():
    experiences = [experience("a"), experience("b", "rest"), experience("c", "rest")]
    stream = Stream("classes", experiences, unsliced_test=[Utterance("stray", "z")])

    def outline(split):
        return [(piece.name, len(piece.utterances), piece.learned_at) for piece in stream.slices(0, split)]

    assert outline("test") == [("a", 1, 0), ("rest", 2, 2), (UNSLICED, 1, None)]
    assert outline("dev") == [("a", 1, 0), ("b", 1, 1), ("c", 1, 2)]


def test_the_fingerprint_covers_data_and_recipe():
    first, *others = STREAM.experiences
    changed = [
        replace(first, dev=first.test, test=first.dev),
        replace(first, train=[Utterance("a train", "b")]),
    ]
    variants = [replace(STREAM, experiences=[each, *others]) for each in changed]
    variants += [replace(STREAM, base=1), replace(STREAM, shuffled=False), replace(STREAM, kind="classes")]
    assert len({stream.fingerprint for stream in [STREAM, *variants]}) == 6
    assert replace(STREAM).fingerprint == STREAM.fingerprint


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"base": 9}, "cannot have 9 base"),
        ({"experiences": [experience("a"), experience("a")]}, "different names"),
        ({"experiences": [experience("a"), replace(experience("b"), train=[])]}, "no training utterances"),
        ({"unsliced_test": [Utterance("stray", "a")]}, "needs its task"),
    ],
)
def test_refuses_an_unsound_stream(change, message):
    with pytest.raises(ClnluError, match=message):
        replace(STREAM, **change)
