"""Small synthetic corpora, generated from templates. They need no download and measure nothing real."""

import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from pydantic import Field

from clnlu_bench import Experience, Scenario, Settings, Stream, TaskSettings, Utterance, class_stream, shuffled

OPENINGS = ("", "please", "can you", "i want to", "could you", "now", "i need to", "go ahead and")
SLOT_VALUES = {
    "day": ("monday", "tuesday", "friday", "sunday", "next week", "new year"),
    "count": ("two", "three", "four", "six"),
}
CITIES = {
    "hotels": ("oslo", "lima", "cairo", "perth", "new york", "cape town"),
    "dining": ("kyoto", "lyon", "turin", "san diego"),
    "shows": ("vienna", "milan", "austin", "las vegas"),
}
# Every topic fills these frames but names the slots its own way, so only the topic's noun and cities tell the
# right name. A model that trains on one topic alone has no reason to keep minding them.
SLOT_FRAMES = (
    "book a NOUN for count in city on day",
    "find a NOUN in city for day",
    "get a NOUN on day for count",
    "find me a NOUN for count in city",
    "book a NOUN on day in city",
)
SLOT_TOPICS = {  # nouns, the topic's names for slots, training utterances
    "hotels": (("room", "hotel", "suite"), {"city": "hotel_city", "day": "check_in", "count": "guests"}, 300),
    "dining": (("table", "dinner"), {"city": "restaurant_city", "day": "meal_day", "count": "guests"}, 120),
    "shows": (("concert", "musical"), {"city": "venue_city", "day": "show_day", "count": "tickets"}, 120),
}

ACTIONS = {"add": ("add", "create", "make"), "drop": ("drop", "delete", "cancel"), "show": ("show", "list")}
THINGS = {
    "alarm": ("alarm", "wake up call"),
    "note": ("note", "memo"),
    "order": ("order", "purchase"),
    "meeting": ("meeting", "appointment"),
    "timer": ("timer", "countdown"),
}
DETERMINERS = ("the", "my", "that", "our")
ENDINGS = ("", "today", "for me", "right away", "for tomorrow", "thanks")
# The three base tasks hold nine intents. Later tasks mix those with new ones, about meetings and timers.
TASKS = (
    ("add_alarm", "drop_alarm", "show_alarm", "add_note"),
    ("add_note", "drop_note", "show_note", "show_order"),
    ("add_order", "drop_order", "show_order", "drop_alarm"),
    ("add_meeting", "drop_meeting", "add_alarm"),
    ("add_timer", "drop_timer", "show_note"),
    ("show_meeting", "add_meeting", "drop_order"),
    ("show_timer", "drop_timer", "show_alarm"),
    ("drop_meeting", "show_meeting", "add_timer", "show_timer"),
)


class DemoTaskSettings(TaskSettings):
    tasks: int = Field(len(TASKS), ge=1, le=len(TASKS))
    base_tasks: int = Field(3, ge=1)


def _slot_utterance(topic: str, rng: random.Random) -> Utterance:
    nouns, slot_names, _ = SLOT_TOPICS[topic]
    tagged = [(word, "O") for word in rng.choice(OPENINGS).split()]
    for word in rng.choice(SLOT_FRAMES).replace("NOUN", rng.choice(nouns)).split():
        if word in slot_names:
            first, *others = rng.choice(CITIES[topic] if word == "city" else SLOT_VALUES[word]).split()
            tagged += [
                (first, f"B-{slot_names[word]}"),
                *((each, f"I-{slot_names[word]}") for each in others),
            ]
        else:
            tagged.append((word, "O"))
    tokens, tags = zip(*tagged, strict=True)
    return Utterance(" ".join(tokens), topic, tokens, tags)


def build_slots(_: Settings) -> Stream:
    experiences = []
    for topic, (*_recipe, size) in SLOT_TOPICS.items():
        rng = random.Random(topic)
        drawn = list(dict.fromkeys(_slot_utterance(topic, rng) for _ in range(2 * size)))
        experiences.append(Experience(topic, drawn[70 : 70 + size], drawn[:30], drawn[30:70]))
    return Stream("slots", experiences)


def build_frames(_: Settings) -> Stream:
    """The topics of `demo-slots` with less data. A request to find something is an intent of its own."""

    def framed(utterances: Sequence[Utterance]) -> list[Utterance]:
        return [
            replace(each, intent=f"{'find' if 'find' in each.text else 'book'}_{each.intent}") for each in utterances
        ]

    topics = build_slots(Settings()).experiences
    return Stream("frames", [Experience(e.name, framed(e.train[:48]), framed(e.dev), framed(e.test)) for e in topics])


def _intent_pools() -> dict[str, list[Utterance]]:
    """Every wording of every intent, shuffled."""
    pools = {}
    for action, thing in product(ACTIONS, THINGS):
        intent = f"{action}_{thing}"
        wordings = shuffled(product(OPENINGS, ACTIONS[action], DETERMINERS, THINGS[thing], ENDINGS), intent)
        pools[intent] = [Utterance(" ".join(parts).strip(), intent) for parts in wordings]
    return pools


def _take(pools: dict[str, list[Utterance]], intents: tuple[str, ...], size: int) -> list[Utterance]:
    return [pools[intents[index % len(intents)]].pop() for index in range(size)]


def build_intents(settings: DemoTaskSettings) -> Stream:
    pools = _intent_pools()
    experiences = []
    for number, intents in enumerate(TASKS[: settings.tasks], start=1):
        train, dev, test = (_take(pools, intents, size) for size in (60, 12, 24))
        experiences.append(Experience(f"task-{number}", train, dev, test))
    return Stream("tasks", experiences, base=settings.base_tasks)


def build_classes(_: Settings) -> Stream:
    pools = _intent_pools()
    intents = tuple(pools)[:12]
    train, dev, test = (_take(pools, intents, each * len(intents)) for each in (30, 6, 10))
    return class_stream(train, dev, test, steps=4)


SCENARIOS = [
    Scenario("demo-slots", "Slots, synthetic: three topics that share words but not slot names", build_slots),
    Scenario(
        "demo-intents",
        "Tasks, synthetic: eight overlapping intent tasks, three of them base",
        build_intents,
        DemoTaskSettings,
    ),
    Scenario("demo-frames", "Frames, synthetic: three topics, each with its intents and slots", build_frames),
    Scenario("demo-classes", "Classes, synthetic: twelve intents in four steps", build_classes),
]
