from collections import Counter

import pytest

from clnlu_bench import ClnluError, Utterance
from clnlu_bench.streams.classes import class_stream
from clnlu_bench.streams.splits import hold_out_dev


def corpus(split, intents, each):
    return [Utterance(f"{split} {intent} {number}", intent) for intent in intents for number in range(each)]


def intents(utterances):
    return Counter(utterance.intent for utterance in utterances)


def test_each_intent_arrives_once_with_all_its_data():
    stream = class_stream(corpus("train", "abcdefg", 20), None, corpus("test", "abcdefgz", 3), steps=3)
    steps = ["".join(intents(experience.train)) for experience in stream.experiences]
    assert list(map(len, steps)) == [3, 2, 2]
    assert sorted("".join(steps)) == list("abcdefg")
    for names, experience in zip(steps, stream.experiences, strict=True):
        counts = [intents(data) for _, data in experience.splits()]
        assert counts == [dict.fromkeys(names, each) for each in (18, 2, 3)]
    assert intents(stream.unsliced_test) == {"z": 3}


def test_given_dev_data_is_used_as_it_is():
    train, dev = corpus("train", "a", 20), corpus("dev", "a", 5)
    (experience,) = class_stream(train, dev, [], steps=1).experiences
    assert (experience.train, experience.dev) == (train, dev)


def test_refuses_more_steps_than_intents():
    with pytest.raises(ClnluError, match="2 intents into 3 steps"):
        class_stream(corpus("train", "ab", 5), None, [], steps=3)


def test_held_out_data_avoids_repeated_texts():
    once, repeated = corpus("once", "a", 10), corpus("repeated", "a", 30) * 3
    train, dev = hold_out_dev(repeated + once)
    assert (Counter(train), Counter(dev)) == (Counter(repeated), Counter(once))
