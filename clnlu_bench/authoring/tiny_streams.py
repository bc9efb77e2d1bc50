"""The smallest streams on which learning shows: each experience brings new words under new labels."""

from itertools import product

from clnlu_bench.data.utterance import Utterance
from clnlu_bench.streams.stream import Experience, Stream

TOPICS = (
    {"fruit": ("apple", "pear"), "drink": ("tea", "milk")},
    {"tool": ("saw", "drill"), "toy": ("kite", "doll")},
    {"tree": ("oak", "elm"), "bird": ("owl", "wren")},
)
OPENINGS = ("find the", "show my", "get a", "i want that")
ENDINGS = ("", "now", "for me", "today")


def _utterance(opening: str, word: str, ending: str, label: str) -> Utterance:
    tokens = (*opening.split(), word, *ending.split())
    return Utterance(" ".join(tokens), label, tokens, tuple(f"B-{label}" if t == word else "O" for t in tokens))


def tiny_stream(problem: str) -> Stream:
    experiences = []
    for number, topic in enumerate(TOPICS):
        data = [
            _utterance(opening, word, ending, label)
            for opening, ending in product(OPENINGS, ENDINGS)
            for label, words in topic.items()
            for word in words
        ]
        train = [utterance for index, utterance in enumerate(data) if index % 5]
        experiences.append(Experience(f"topic-{number}", train, data[::5], ()))
    return Stream(problem, experiences)
