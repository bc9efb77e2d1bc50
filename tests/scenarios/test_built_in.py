"""What holds for every built-in scenario."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from clnlu_bench import ClnluError, Source, registry, verify
from clnlu_bench.records.store import RecordFolder

# Published records cite these. One that changes makes its scenario's records incomparable with new ones.
FINGERPRINTS = {
    "atis": "492bd59a35f83bda97845c74724c42f0",
    "demo-slots": "b12013577e0420b90dadd9043d6cfdd3",
    "demo-intents": "91ef30bdc39e10b5c23a7db88cf4611b",
    "demo-classes": "12447fcb0d167fb67af1ea4d623a65a9",
    "demo-frames": "423996fc0eddef83c40fe16c0af12b76",
    "hwu-frames": "57c84dd34d5a09630cb222e523957e97",
    "mtop-languages": "e9946ba6529addf0fb554d76771788c7",
    "slot-types": "bc7f85e681c20d8401ee500d01321ea8",
    "taskdialog": "8f3f3aed51797c87dbea842ba05858a2",
    "massive-zh": "8980289d4b12d4230ad389ce71666e69",
    "euic-hard": "8f3ac2cde3394e2b4dddab46e4db2333",
    "euic-1000": "d3496a61c1b4c4d633722704ba8188bf",
    "clinc-classes": "c191a89a5ad5cdb7c879c6c47dc9fa9c",
    "banking-classes": "df281c552757f8e5c2af092d1d62af3c",
    "hwu-classes": "633d89f313f77f71ee5651ef78620a98",
    "snips-add-to-playlist": "bdbf55fa376127303b182d05aedcf2a0",
    "snips-book-restaurant": "787eda0c5683005f70a62904915159a8",
    "snips-get-weather": "13796d9ea797174d332ccd460ccfadfd",
    "snips-play-music": "2708356d4c25db407ddae84a320c8f50",
    "snips-rate-book": "1c7f7f1041f0466d5e25ac47d18c2863",
    "snips-search-creative-work": "fca096e1fa5569f4ddb6cdc5284e816e",
    "snips-search-screening-event": "a2f34fca7ad2a40c05aba9ae8f92a1ca",
    "snips-domains": "1031910c62ce476613922f985ffd7887",
}


@pytest.mark.parametrize("name", FINGERPRINTS)
def test_a_stream_is_the_same_on_every_machine(build, name):
    assert build(name).fingerprint == FINGERPRINTS[name]


@pytest.mark.parametrize("name", FINGERPRINTS)
def test_sources_are_pinned_and_credited(name):
    scenario = registry.scenario(name)
    assert scenario.sources or "synthetic" in scenario.description
    for source in scenario.sources:
        assert re.match(r"https://raw\.githubusercontent\.com/[^/]+/[^/]+/[0-9a-f]{40}/", source.address)
        assert source.licence and source.citation


@pytest.mark.parametrize(
    "name", ["atis", "snips-rate-book", "euic-1000", "massive-zh", "hwu-classes", "mtop-languages"]
)
def test_a_scenario_declares_the_files_that_it_reads(real_data, monkeypatch, name):
    read = set()
    monkeypatch.setattr(Source, "fetch", lambda source: read.add(source) or real_data / source.path)
    scenario = registry.scenario(name)
    scenario.build(scenario.settings())
    assert read == set(scenario.sources)


def test_listing_scenarios_loads_no_heavy_library():
    code = "import sys; from clnlu_bench import registry; registry.scenarios(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
    assert not {"numpy", "pandas", "pooch", "torch"} & set(loaded.split())


def test_the_manuals_example_runs(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/scenarios.md").read_text(encoding="utf-8")
    code, commands = (re.search(f"```{language}\n(.*?)```", manual, re.DOTALL)[1] for language in ("python", "sh"))
    (tmp_path / "orders.py").write_text(code)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", commands], cwd=tmp_path, env=environment, check=True)
    (record,) = RecordFolder(tmp_path / "runs/demo").records()
    assert (record.scenario, len(record.steps), record.steps[-1].scores["accuracy"]) == ("orders.py", 4, 100)
    with pytest.raises(ClnluError, match=r"needs a board\.toml"):
        verify(tmp_path / "runs/demo")
