"""ATIS in the five groups of Shen, Zeng and Jin (2019).

The paper does not publish its groups. These intents give its Table 1's sizes and vocabularies exactly.
"""

from clnlu_bench import Experience, Scenario, Settings, Stream, Utterance, grouped, hold_out_dev

from . import _corpora

GROUPS = {
    "flight": "flight",
    "airfare": "airfare",
    "aircraft": "abbreviation aircraft aircraft#flight#flight_no airline#flight_no airfare#flight_time",
    "airline": "airline airport capacity cheapest city distance flight_no flight#airfare",
    "ground": "ground_service ground_fare ground_service#ground_fare flight_time meal quantity restriction",
}
_GROUP_OF_INTENT = {intent: group for group, intents in GROUPS.items() for intent in intents.split()}
_NO_GROUP = ""


def _group(utterance: Utterance) -> str:
    return _GROUP_OF_INTENT.get((utterance.intent or "").replace("atis_", ""), _NO_GROUP)


def build(_: Settings) -> Stream:
    splits = _corpora.atis()
    train, test = grouped(splits["train"] + splits["dev"], _group), grouped(splits["test"], _group)
    experiences = [Experience(group, *hold_out_dev(train[group]), test[group]) for group in GROUPS]
    return Stream("slots", experiences, unsliced_test=test[_NO_GROUP])


SCENARIOS = [
    Scenario(
        "atis",
        "Slots: ATIS in the five groups of the ProgModel paper",
        build,
        sources=list(_corpora.ATIS.values()),
    )
]
