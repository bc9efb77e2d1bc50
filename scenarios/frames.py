"""Whole frames, an intent with its slots: HWU64 as its domains arrive, and MTOP as its languages do."""

import logging

from pydantic import Field

from clnlu_bench import Experience, Scenario, Settings, Stream, Utterance, grouped, hold_out_dev, shuffled

from . import _corpora

HWU_STEPS = 9
LANGUAGES = ("en", "de", "es", "fr", "hi", "th")

log = logging.getLogger("clnlu_bench.scenarios")


class LanguageSettings(Settings):
    """How many utterances of each language are drawn from each upstream split. A split that has fewer gives all."""

    train: int = Field(1000, ge=1)
    dev: int = Field(300, ge=1)
    test: int = Field(600, ge=1)


def _domain(utterance: Utterance) -> str:
    return (utterance.intent or "").partition("_")[0]


def build_hwu(_: Settings) -> Stream:
    train, test = (_corpora.read(_corpora.HWU_FRAMES[f"{split}.json"]) for split in ("train", "test"))
    domains, experiences = shuffled(sorted(set(map(_domain, train))), "domains"), []
    for arriving in (sorted(domains[step::HWU_STEPS]) for step in range(HWU_STEPS)):
        by_intent = grouped((each for each in train if _domain(each) in arriving), lambda each: each.intent)
        parts = [hold_out_dev(utterances) for utterances in by_intent.values()]
        own_train, own_dev = ([each for part in parts for each in part[side]] for side in (0, 1))
        own_test = [each for each in test if _domain(each) in arriving]
        experiences.append(Experience("+".join(arriving), own_train, own_dev, own_test))
    return Stream("frames", experiences)


def _drawn(split: str, language: str, count: int) -> list[Utterance]:
    rows = _corpora.mtop(split, language)
    sound = [each for each in rows if len(each.tokens or ()) == len(each.tags or ())]
    if dropped := len(rows) - len(sound):
        log.info("Left out %d rows of MTOP's %s_%s.txt, whose tags do not match their words.", dropped, split, language)
    return shuffled(sound, f"{split} {language}")[:count]


def build_mtop(settings: LanguageSettings) -> Stream:
    splits = {"train": settings.train, "dev": settings.dev, "test": settings.test}
    drawn = {language: {split: _drawn(split, language, splits[split]) for split in splits} for language in LANGUAGES}
    return Stream(
        "frames", [Experience(name, each["train"], each["dev"], each["test"]) for name, each in drawn.items()]
    )


SCENARIOS = [
    Scenario(
        "hwu-frames",
        "Frames: HWU64 with its slots, as its 18 domains arrive in 9 steps",
        build_hwu,
        sources=list(_corpora.HWU_FRAMES.values()),
    ),
    Scenario(
        "mtop-languages",
        "Frames: MTOP's six languages in turn, without the six rows whose tags do not match their words",
        build_mtop,
        LanguageSettings,
        list(_corpora.MTOP.values()),
    ),
]
