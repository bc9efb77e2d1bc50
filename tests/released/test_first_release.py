"""Runs of commit e30b292: records 1 and kept models 1, under protocol 1. It wrote `small/results.csv` too."""

from pathlib import Path

import pytest
from fake_records import clnlu

import clnlu_bench
from clnlu_bench import ClnluError, registry
from clnlu_bench.records.store import RecordFolder

ACCRUE, INTENTS, SMALL = (Path(__file__).with_name(name) for name in ("accrue", "accrue-intents", "small"))


@pytest.mark.parametrize(
    ("run", "row"),
    [(ACCRUE, "accrue"), (INTENTS, "accrue"), *((SMALL, row) for row in ("progmodel", "mell", "replay"))],
)
def test_a_kept_model_predicts_as_it_did_and_says_why_it_cannot_learn(run, row):
    (record,) = (each for each in RecordFolder(run).records() if each.row == row)
    model = clnlu_bench.load_model(RecordFolder(run).model_path(record))
    pieces = registry.scenario(record.scenario).stream({}).slices(record.seed, "test")
    for piece, result in zip(pieces, record.slices, strict=True):
        recorded = [[record.labels[label] for label in labels] for labels in result.predictions]
        predicted = model.predict([each.text for each in piece.utterances], task=piece.name)
        assert predicted == (recorded if record.problem.per_word else [intent for (intent,) in recorded])
    with pytest.raises(ClnluError, match="format 1 did not keep"):
        model.learn(pieces[0].utterances)


def test_records_give_the_figures_that_they_gave_and_keep_them_when_saved_again(tmp_path):
    for record in RecordFolder(SMALL).records():
        RecordFolder(tmp_path).save(record)
    for folder in (SMALL, tmp_path):
        lines = clnlu("results", folder, "--slices", "--format=csv").splitlines()
        older = [line for line in lines if line.split(",")[-2] not in ("average", "fwt")]
        assert older == (SMALL / "results.csv").read_text().splitlines()
        assert clnlu_bench.verify(folder) == 3
    assert [each.row for each in RecordFolder(SMALL).failures()] == ["diverges"]


def test_a_record_renders_with_a_caveat_and_no_advice(tmp_path):
    assert clnlu_bench.verify(ACCRUE) == 1
    clnlu_bench.report(ACCRUE, tmp_path)
    for page in ("boards/demo/index.html", "boards/demo/README.md"):
        assert "favours our own method" in (tmp_path / page).read_text()
    assert "accrue" not in (tmp_path / "tables/overview.csv").read_text()
