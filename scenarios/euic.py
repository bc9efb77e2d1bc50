"""Streams of overlapping intent tasks with a multi-task base stage, after MeLL (Wang et al. 2021)."""

from fractions import Fraction
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from clnlu_bench import Drift, EuicSettings, Scenario, Source, Stream, Utterance, euic_stream

from . import _clusters, _corpora

_DATA_SETS = {
    "snips": (_corpora.snips_intents, _corpora.SNIPS),
    "top": (_corpora.top, _corpora.TOP),
    "facebook": (_corpora.facebook, _corpora.FACEBOOK),
    "banking": (_corpora.banking, _corpora.BANKING),
    "clinc": (_corpora.clinc, _corpora.CLINC),
    "hwu": (_corpora.hwu, _corpora.HWU),
    "massive": (_corpora.massive, _corpora.MASSIVE),
}
TASK_DIALOG_SETS = ("snips", "top", "facebook")
HARD_SETS = ("banking", "clinc", "hwu")


class HardSettings(EuicSettings):
    """`clusters` arrive in their order. `window` is how many are current at once; 0 turns the drift off.

    Without `test_splits` the stream has no text on which a class stream is scored, so it is safe to tune on.
    """

    clusters: tuple[str, ...] = (
        *("lists", "lights", "names", "agenda", "music"),
        *("transfers", "exchange", "questions", "top-ups", "card-delivery"),
        *("unknown-charges", "identity", "declined-payments", "fees"),
    )
    base_clusters: int = Field(5, ge=1)
    window: int = Field(3, ge=0)
    test_splits: bool = True

    @field_validator("clusters", mode="before")
    @classmethod
    def _split_at_commas(cls, value: Any) -> Any:
        return [name.strip() for name in value.split(",")] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _clusters_fit(self) -> Self:
        for name in self.clusters:
            if name not in _clusters.CONFUSABLE:
                raise ValueError(f"no cluster is named {name!r}; known: {', '.join(_clusters.CONFUSABLE)}")
        if not self.clusters or len(set(self.clusters)) < len(self.clusters):
            raise ValueError("clusters must name one cluster or more, each once")
        if self.window and self.base_clusters >= len(self.clusters):
            raise ValueError("base_clusters must leave a cluster for the later tasks to drift to")
        return self


class ThousandSettings(EuicSettings):
    tasks: int = Field(1000, ge=1)
    base_tasks: int = Field(100, ge=1)


def _pooled(*data_sets: str, only: str | None = None) -> list[Utterance]:
    """The splits of the data sets together, or `only` one of them, labelled `SET:INTENT`."""
    return [
        Utterance(utterance.text, f"{name}:{utterance.intent}")
        for name in data_sets
        for split, utterances in _DATA_SETS[name][0]().items()
        if only in (None, split)
        for utterance in utterances
    ]


def _sources(*data_sets: str) -> list[Source]:
    return [source for name in data_sets for source in _DATA_SETS[name][1].values()]


def build_task_dialog(settings: EuicSettings) -> Stream:
    sizes = [Fraction(total, 90) for total in (12_845, 2_569, 2_569)]  # the paper's, over its 90 tasks
    return euic_stream(_pooled(*TASK_DIALOG_SETS), _clusters.TASK_DIALOG, sizes, settings)


def build_massive(settings: EuicSettings) -> Stream:
    utterances = _pooled("massive")
    return euic_stream(utterances, _clusters.by_assistant_topic("massive", utterances), (80, 15, 25), settings)


def build_hard(settings: HardSettings) -> Stream:
    clusters = {name: _clusters.CONFUSABLE[name] for name in settings.clusters}
    drift = Drift(settings.base_clusters, settings.window) if settings.window else None
    barred = () if settings.test_splits else _pooled(*HARD_SETS, only="test")
    return euic_stream(_pooled(*HARD_SETS), clusters, (60, 20, 30), settings, drift, barred)


def build_thousand(settings: ThousandSettings) -> Stream:
    utterances = _pooled(*TASK_DIALOG_SETS, *HARD_SETS)
    domains = {
        domain.replace("_", "-"): [f"clinc:{intent}" for intent in intents]
        for domain, intents in _corpora.clinc_domains().items()
    }
    clusters = _clusters.TASK_DIALOG | _clusters.BANKING | domains | _clusters.by_assistant_topic("hwu", utterances)
    return euic_stream(utterances, clusters, (40, 10, 10), settings)


SCENARIOS = [
    Scenario(
        "taskdialog",
        "Tasks: the MeLL paper's TaskDialog-EUIC, rebuilt from Snips, TOP and Facebook's dialog set",
        build_task_dialog,
        EuicSettings,
        _sources(*TASK_DIALOG_SETS),
    ),
    Scenario("massive-zh", "Tasks: 90 in Chinese, from MASSIVE", build_massive, EuicSettings, _sources("massive")),
    Scenario(
        "euic-hard",
        "Tasks: 90 with confusable labels and drifting topics, from Banking77, CLINC150 and HWU64",
        build_hard,
        HardSettings,
        _sources(*HARD_SETS),
    ),
    Scenario(
        "euic-1000",
        "Tasks: 1,000 small ones, from six English data sets",
        build_thousand,
        ThousandSettings,
        _sources(*TASK_DIALOG_SETS, *HARD_SETS),
    ),
]
