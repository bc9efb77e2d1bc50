"""Class-incremental streams: each step brings new intents, and no task label is known at test time."""

from collections.abc import Sequence

from clnlu_bench.data.utterance import Utterance
from clnlu_bench.errors import ClnluError
from clnlu_bench.streams.splits import by_intent, hold_out_dev, shuffled
from clnlu_bench.streams.stream import Experience, Stream


def class_stream(
    train: Sequence[Utterance], dev: Sequence[Utterance] | None, test: Sequence[Utterance], steps: int
) -> Stream:
    """Deal the intents, in a fixed random order, into `steps` experiences of nearly equal numbers.

    With `dev=None`, a tenth of each intent's training data is held out. Test utterances of an intent that
    is never trained count in the headline only; such dev utterances are dropped.
    """
    train_of, dev_of, test_of = by_intent(train), by_intent(dev or ()), by_intent(test)
    if not 1 <= steps <= len(train_of):
        raise ClnluError(f"Cannot cut {len(train_of)} intents into {steps} steps.")
    intents = shuffled(sorted(train_of), "classes")
    if dev is None:
        for intent in intents:
            train_of[intent], dev_of[intent] = hold_out_dev(train_of[intent])

    def split(step: int, data: dict[str, list[Utterance]]) -> list[Utterance]:
        return [utterance for intent in intents[step::steps] for utterance in data.get(intent, ())]

    experiences = [
        Experience(f"classes-{step + 1}", split(step, train_of), split(step, dev_of), split(step, test_of))
        for step in range(steps)
    ]
    untrained = [utterance for utterance in test if (utterance.intent or "") not in train_of]
    return Stream("classes", experiences, unsliced_test=untrained)
