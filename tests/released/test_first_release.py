"""`accrue/` is a run of commit e30b292: records 1 and kept models 1, under protocol 1."""

from pathlib import Path

import clnlu_bench
from clnlu_bench import registry
from clnlu_bench.records.store import RecordFolder

RUN = Path(__file__).with_name("accrue")


def test_its_kept_model_predicts_as_it_did():
    (record,) = RecordFolder(RUN).records()
    model, pieces = clnlu_bench.load_model(RUN), registry.scenario("demo-slots").stream({}).slices(0, "test")
    for piece, result in zip(pieces, record.slices, strict=True):
        recorded = [[record.labels[label] for label in labels] for labels in result.predictions]
        assert model.predict([each.tokens for each in piece.utterances]) == recorded


def test_its_record_verifies_and_renders_with_a_caveat_and_no_advice(tmp_path):
    assert clnlu_bench.verify(RUN) == 1
    clnlu_bench.report(RUN, tmp_path)
    for page in ("boards/demo/index.html", "boards/demo/README.md"):
        assert "favours our own method" in (tmp_path / page).read_text()
    assert "accrue" not in (tmp_path / "tables/overview.csv").read_text()
