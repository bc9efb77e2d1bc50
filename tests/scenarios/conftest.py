from functools import cache

import pytest

from clnlu_bench import registry


@pytest.fixture(scope="session")
def build(request):
    """Builds a scenario once for all tests, and skips where its data is not at hand."""

    @cache
    def build_scenario(name, **settings):
        scenario = registry.scenario(name)
        if scenario.sources:
            request.getfixturevalue("real_data")
        return scenario.build(scenario.settings.parse(settings))

    return build_scenario
