import random

import pytest
from seqeval.metrics import classification_report, f1_score
from sklearn import metrics

from clnlu_bench import NO_ANSWER, Counts, Frame, Span, Utterance, problem_named
from clnlu_bench.problems.tally import pooled, total

TAGS = ["O", "O", "B-city", "I-city", "B-to.time-zone", "I-to.time-zone", "I-stray"]


def tally(name, gold, guess):
    frame = (lambda labels: Frame(tags=tuple(labels))) if name == "slots" else (lambda labels: Frame(*labels))
    return problem_named(name).tally(map(frame, gold), map(frame, guess))


def scores(name, *tallies):
    return problem_named(name).scores(pooled(tallies))


def headline(name, base, tallies):
    return problem_named(name).headline(tallies, base)


def test_a_frames_spans_are_over_its_words():
    assert Frame(tags=("O", "B-a", "I-a", "I-b")).spans == [Span("a", 1, 3), Span("b", 3, 4)]


def intents(chance, labels="abcd", count=40):
    return [[chance.choice(labels)] for _ in range(count)]


@pytest.mark.parametrize("seed", range(10))
def test_slot_f1_is_seqevals_even_on_ill_formed_tags(seed):
    chance = random.Random(seed)
    gold = [chance.choices(TAGS, k=chance.randint(1, 9)) for _ in range(60)]
    guess = [[tag if chance.random() < 0.8 else chance.choice(TAGS) for tag in tags] for tags in gold]
    whole, halves = tally("slots", gold, guess), [tally("slots", gold[i::2], guess[i::2]) for i in (0, 1)]
    assert scores("slots", whole) == pytest.approx(scores("slots", *halves))
    micro, macro = (100 * f1_score(gold, guess, average=each, zero_division=0) for each in ("micro", "macro"))
    assert scores("slots", whole) == pytest.approx({"slot_f1": micro, "macro_f1": macro})
    assert total(whole.by_utterance) == total(whole.by_label.values())
    theirs = classification_report(gold, guess, output_dict=True, zero_division=0)
    for label, counts in whole.by_label.items():
        assert (counts.f1, counts.gold) == pytest.approx((100 * theirs[label]["f1-score"], theirs[label]["support"]))


def test_a_span_with_a_wrong_end_is_a_miss():
    found = tally("slots", [["B-a", "I-a", "B-b"]], [["B-a", "O", "B-b"]])
    assert found.by_label == {"a": Counts(0, 1, 1), "b": Counts(1, 1, 1)}


def test_slot_f1_is_undefined_without_slots():
    assert scores("slots", tally("slots", [["O"]], [["O"]])) == {}


@pytest.mark.parametrize("seed", range(10))
def test_intent_scores_are_scikit_learns(seed):
    chance = random.Random(seed)
    gold, guess = intents(chance), intents(chance, "abce")
    expected = {
        "accuracy": 100 * metrics.accuracy_score(gold, guess),
        "macro_f1": 100 * metrics.f1_score(gold, guess, average="macro"),
    }
    assert scores("classes", tally("classes", gold, guess)) == pytest.approx(expected)


def test_tasks_count_equally_and_classes_by_their_size():
    right, wrong = tally("tasks", [["a"]] * 9, [["a"]] * 9), tally("tasks", [["b"]], [["a"]])
    tallies = [(0, right), (1, wrong)]
    assert headline("tasks", 1, tallies) == {
        "accuracy": 50,
        "macro_f1": 50,
        "accuracy_new": 0,
        "macro_f1_new": 0,
    }
    assert headline("tasks", 1, tallies[:1]).keys() == {"accuracy", "macro_f1"}
    assert headline("classes", 1, tallies)["accuracy"] == 90


@pytest.mark.parametrize("seed", range(10))
def test_frames_against_counting_by_hand(seed):
    """The tags are well formed, so equal spans mean equal tags. One intent has a slot type's name."""
    chance = random.Random(seed)

    def frame():
        pieces = chance.choices([["O"], ["B-a"], ["B-b", "I-b"]], [3, 1, 1], k=4)
        tags = [tag for piece in pieces for tag in piece][:4]
        return Frame(chance.choice("ax"), tuple(tags))

    gold = [frame() for _ in range(200)]
    guess = [each if chance.random() < 0.5 else frame() for each in gold]
    pairs = list(zip(gold, guess, strict=True))
    assert problem_named("frames").score(gold, guess) == pytest.approx(
        {
            "frame_accuracy": sum((a.intent, a.tags) == (b.intent, b.tags) for a, b in pairs) / 2,
            "accuracy": sum(a.intent == b.intent for a, b in pairs) / 2,
            "slot_f1": 100 * f1_score(*([list(each.tags) for each in side] for side in (gold, guess))),
        }
    )


def test_no_answer_is_wrong_and_is_no_label():
    problem, gold = problem_named("classes"), [Utterance("a", "x"), Utterance("b", "x"), Utterance("c", "y")]
    tally = problem.tally(gold, problem.frames([[0], [NO_ANSWER], [1]], ["x", "y"]))
    assert problem.scores(tally) == pytest.approx({"accuracy": 200 / 3, "macro_f1": (200 / 3 + 100) / 2})
    assert total(tally.by_utterance).f1 == pytest.approx(200 / 3)
