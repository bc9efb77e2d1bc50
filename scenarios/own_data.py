"""A user's own utterances, as docs/own-data.md describes."""

import clnlu_bench
from clnlu_bench import OwnDataSettings, Scenario, Stream


def build(settings: OwnDataSettings) -> Stream:
    return clnlu_bench.own_stream(settings)  # named late, so that listing scenarios loads no reader


SCENARIOS = [Scenario("own-data", "Your own file of utterances, cut by a column or by classes", build, OwnDataSettings)]
