"""How reading, summarising, rendering and verifying grow with the number of records."""

import pytest
from fake_records import fake_board, fake_scenario, fake_stream, saved

from clnlu_bench import registry, report, results, verify
from clnlu_bench.records.store import RecordFolder
from clnlu_bench.reporting.summary import summary_tables


@pytest.fixture(scope="module", params=[1, 10], ids=lambda boards: f"{15 * boards}-records")
def folder(request, tmp_path_factory):
    stream = fake_stream("slots", 5, 180)  # the size of ATIS
    records = fake_board(stream=stream)
    boards = (f"board{number}" for number in range(request.param))
    copies = [record.model_copy(update={"board": board}) for board in boards for record in records]
    return saved(tmp_path_factory.mktemp("run"), copies)


def test_results(benchmark, folder):
    benchmark(results, folder)


def test_summary(benchmark, folder):
    benchmark(summary_tables, RecordFolder(folder).records())


def test_report(benchmark, folder, tmp_path):
    benchmark.pedantic(report, (folder, tmp_path), rounds=2)


def test_verify(benchmark, folder, monkeypatch):
    monkeypatch.setattr(registry, "scenario", lambda _: fake_scenario())
    benchmark.pedantic(verify, (folder,), rounds=2, warmup_rounds=1)
