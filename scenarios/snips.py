"""Snips slots: each domain in the three groups of Shen, Zeng and Jin (2019), and all seven in turn.

The paper does not publish its groups. The first words below give its Table 1's sizes exactly. Which of the
other utterances fall in group 2 or 3 is unknown, so they are halved with a fixed seed.
"""

import re
from functools import partial

from clnlu_bench import (
    Experience,
    Scenario,
    Settings,
    Stream,
    Utterance,
    hold_out_dev,
    rarest_labels,
    shuffled,
    slots_in,
)

from . import _corpora

TYPE_STEPS = 6
BASE_FIRST_WORD = {
    "AddToPlaylist": "add",
    "BookRestaurant": "book",
    "GetWeather": "what.*",
    "PlayMusic": "play",
    "RateBook": "rate",
    "SearchCreativeWork": "find",
    "SearchScreeningEvent": "what|find",
}


def _plain_words(utterance: Utterance) -> tuple[str, ...]:
    return tuple(re.sub("[.,?!]", " ", utterance.text.lower()).split())


def _train_and_test(domain: str) -> tuple[list[Utterance], list[Utterance]]:
    """The training set without its repeats, and the whole test set."""
    train, test = map(_corpora.read, _corpora.snips_sources(domain))
    distinct: dict[tuple[str, ...], Utterance] = {}
    for utterance in train:
        distinct.setdefault(_plain_words(utterance), utterance)
    return list(distinct.values()), test


def _three_groups(domain: str, utterances: list[Utterance]) -> list[list[Utterance]]:
    base: list[Utterance] = []
    rest: list[Utterance] = []
    for utterance in shuffled(utterances, domain):
        is_base = re.fullmatch(BASE_FIRST_WORD[domain], _plain_words(utterance)[0])
        (base if is_base else rest).append(utterance)
    return [base, rest[::2], rest[1::2]]


def _lower_cased(utterance: Utterance) -> Utterance:
    tokens = tuple(map(str.lower, utterance.tokens or ()))
    return Utterance(" ".join(tokens), utterance.intent, tokens, utterance.tags)


def _experience(name: str, train: list[Utterance], test: list[Utterance], test_slice: str | None = None) -> Experience:
    train, test = ([_lower_cased(utterance) for utterance in split] for split in (train, test))
    return Experience(name, *hold_out_dev(train), test, test_slice)


def build_groups(domain: str, _: Settings) -> Stream:
    train, test = (_three_groups(domain, split) for split in _train_and_test(domain))
    names, test_slices = ["base", "group-2", "group-3"], ["base", "rest", "rest"]
    return Stream("slots", list(map(_experience, names, train, test, test_slices)))


def build_domains(_: Settings) -> Stream:
    return Stream("slots", [_experience(_dashed(name), *_train_and_test(name)) for name in BASE_FIRST_WORD])


def build_types(_: Settings) -> Stream:
    """A training utterance goes to the step of its rarest slot type. Every step is scored on all of dev and test."""
    whole = build_domains(Settings()).experiences
    train, dev, test = ([u for each in whole for u in getattr(each, split)] for split in ("train", "dev", "test"))
    types_in = [slots_in(each.tags) for each in train]
    types = shuffled(sorted({name for names in types_in for name in names}), "slot types")
    rarest = rarest_labels(types_in)
    experiences = []
    for step in range(TYPE_STEPS):
        own = frozenset(types[step::TYPE_STEPS])
        data = [each for each, name in zip(train, rarest, strict=True) if name in own]
        experiences.append(Experience(f"types-{step + 1}", data, dev, test, slot_types=own))
    return Stream("slots", experiences)


def _dashed(domain: str) -> str:
    return re.sub("(?<=.)(?=[A-Z])", "-", domain).lower()


SCENARIOS = [
    *(
        Scenario(
            f"snips-{_dashed(domain)}",
            f"Slots: Snips' {domain} in the three groups of the ProgModel paper",
            partial(build_groups, domain),
            sources=_corpora.snips_sources(domain),
        )
        for domain in BASE_FIRST_WORD
    ),
    Scenario(
        "snips-domains",
        "Slots: the seven Snips domains in turn, so that new slot types keep arriving",
        build_domains,
        sources=list(_corpora.SNIPS.values()),
    ),
    Scenario(
        "slot-types",
        "Slots: Snips' 39 slot types in 6 steps, each of which marks only its own",
        build_types,
        sources=list(_corpora.SNIPS.values()),
    ),
]
