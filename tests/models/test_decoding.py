from itertools import product

import pytest
import torch
from cells import jobs_for, records_of, strategy_file

from clnlu_bench import ClnluError, Strategy, load_model, registry
from clnlu_bench.boards.board import Row
from clnlu_bench.boards.source_code import StrategySource
from clnlu_bench.models.decoding import allowed_transitions, viterbi
from clnlu_bench.training.loading import imported

TAGS = ["O", "B-a", "I-a", "B-b", "I-b"]


def is_well_formed(tags):
    return all(tag[0] != "I" or last[1:] == tag[1:] for last, tag in zip(["O", *tags], tags, strict=False))


@pytest.mark.parametrize("seed", range(5))
def test_decoding_finds_the_best_well_formed_tags(seed):
    torch.manual_seed(seed)
    scores, is_word = torch.randn(6, 5, 5), torch.rand(6, 5) < 0.7
    is_word[:, 2] = True
    for row, words, found in zip(scores, is_word, viterbi(scores, is_word, allowed_transitions(TAGS)), strict=True):
        table = row[:, words].T.tolist()
        paths = (path for path in product(range(5), repeat=len(table)) if is_well_formed([TAGS[i] for i in path]))
        best = max(paths, key=lambda path: sum(word[tag] for word, tag in zip(table, path, strict=True)))
        assert tuple(found[words].tolist()) == best


@pytest.mark.parametrize("strategy", ["finetune", "progmodel", "ft-copies", "ncm", "own"])
def test_every_tagger_decodes_as_its_board_says(tmp_path, strategy):
    """Few epochs leave a model that, left to itself, starts slots with I-."""
    if strategy == "own":
        strategy = strategy_file(tmp_path, "def label_scores(self, model, x, t):\n    return model(x).roll(1, 1)")
    for decoding in ("greedy", "iob"):
        settings = {"run.decoding": decoding, "train.epochs": 6}
        (record,) = records_of(tmp_path / decoding, strategy, settings=settings, keep_model=True)
        recorded = [[record.labels[i] for i in tags] for piece in record.slices for tags in piece.predictions]
        assert all(map(is_well_formed, recorded)) == (decoding == "iob")
    model = load_model(tmp_path / "iob", strategy=str(strategy))
    texts = [
        each.tokens
        for piece in registry.scenario("demo-slots").stream({}).slices(0, "test")
        for each in piece.utterances
    ]
    assert all(map(is_well_formed, model.predict(texts)))


@pytest.mark.parametrize("name", registry.strategies())
def test_no_built_in_strategy_decodes_for_itself(name):
    with imported(StrategySource.find(name, None)) as loaded:
        assert loaded.declared.predict is Strategy.predict


def test_a_row_cannot_choose_its_decoding(tmp_path):
    with pytest.raises(ClnluError, match="all rows decode alike"):
        jobs_for(
            tmp_path, Row(strategy="accrue", settings={"run.decoding": "iob"}), settings={"run.decoding": "greedy"}
        )
