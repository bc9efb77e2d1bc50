import os
from pathlib import Path

import pytest

# The models are tiny, and test processes run side by side.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"
    os.environ["OMP_WAIT_POLICY"] = "PASSIVE"  # a worker of several threads would spin on a busy core


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLNLU_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("CLNLU_STATE", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("CLNLU_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the public data sets: set CLNLU_DATA to their folder")
    return Path(folder)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CLNLU_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    """The folder of a random BERT that knows the demo's words, and spells `osloish` in two pieces."""
    from clnlu_bench import registry
    from clnlu_bench.authoring.tiny_transformer import write_tiny_transformer

    words = {"##ish"}
    for scenario in map(registry.scenario, ("demo-slots", "demo-intents")):
        for experience in scenario.build(scenario.settings()).experiences:
            words.update(word for utterance in experience.train for word in utterance.text.split())
    folder = tmp_path_factory.mktemp("tiny-bert")
    write_tiny_transformer(folder, words)
    return str(folder)


@pytest.fixture(scope="session")
def tiny_decoder(tmp_path_factory):
    from clnlu_bench.authoring.tiny_transformer import write_tiny_decoder

    folder = tmp_path_factory.mktemp("tiny-decoder")
    write_tiny_decoder(folder, ["add", "play", "wake", "me", "up", "some", "jazz", "milk", "alarm", "music", "shop"])
    return str(folder)
