import pytest
import torch
import transformers
from cells import tokens
from sklearn.decomposition import PCA

from clnlu_bench import BiLstm, ClnluError, EncoderSettings, dropout
from clnlu_bench.models.encoder import build_encoder
from clnlu_bench.models.word_vectors import WordVectors

GLOVE = "the 1 2 3\nbook -1 0.5 0\n007 4 5 6"


def vectors_of(table, *words):
    return table(torch.tensor(table.ids(words)))


@pytest.mark.parametrize("content", [GLOVE, "\ufeff" + GLOVE.replace("\n", " \r\n") + "\r\n\r\n", "3 3\n" + GLOVE])
def test_glove_files(tmp_path, content):
    (tmp_path / "glove.txt").write_bytes(content.encode())
    table = WordVectors(str(tmp_path / "glove.txt"), 200)
    assert vectors_of(table, "The", "007", "book").tolist() == [[1, 2, 3], [4, 5, 6], [-1, 0.5, 0]]
    assert vectors_of(table, "absent").equal(vectors_of(WordVectors("random", 3), "absent"))


@pytest.mark.parametrize("content", [b"", b"not vectors at all\n", GLOVE.encode()[:-2], GLOVE.encode("utf-16")])
def test_what_is_not_glove_is_refused(tmp_path, content):
    (tmp_path / "glove.txt").write_bytes(content)
    with pytest.raises(ClnluError, match="GloVe's format"):
        WordVectors(str(tmp_path / "glove.txt"), 200)


def test_derived_vectors_are_the_pca_of_the_mean_of_a_words_pieces(tiny_bert):
    pieces = transformers.AutoModel.from_pretrained(tiny_bert).get_input_embeddings().weight.detach()
    ids = transformers.AutoTokenizer.from_pretrained(tiny_bert).convert_tokens_to_ids(["oslo", "##ish"])
    expected = torch.tensor(PCA(5).fit(pieces).transform(pieces[ids].mean(0, keepdim=True))).float().abs()
    actual = vectors_of(WordVectors(tiny_bert, 5), "osloish").abs()  # a component's sign is arbitrary
    torch.testing.assert_close(actual / actual.norm(), expected / expected.norm(), atol=1e-3, rtol=0)


def test_the_bilstm_equals_torchs_on_each_utterance_alone():
    ours, stock = BiLstm(4, 3), torch.nn.LSTM(4, 3, bidirectional=True)
    leftward = {f"{name}_reverse": weight for name, weight in ours.leftward.state_dict().items()}
    stock.load_state_dict(ours.rightward.state_dict() | leftward)
    embedded, lengths = torch.randn(3, 5, 4), [5, 1, 3]
    states = ours(embedded, tokens((torch.arange(5) < torch.tensor(lengths)[:, None]).long()))
    for row, length in enumerate(lengths):
        torch.testing.assert_close(states[row, :length], stock(embedded[row, :length])[0])


@pytest.mark.parametrize("name", ["attrnn", "textcnn"])
@pytest.mark.parametrize("per_word", [True, False])
def test_features_depend_neither_on_padding_nor_on_being_remembered(name, per_word):
    from clnlu_bench.models.encoder import Remembered

    encoder = build_encoder(EncoderSettings(name=name, vectors="random", hidden_size=8), per_word).eval()
    x = encoder.tokenize([["a", "b"], ["c", "a", "d", "e", "f"]])
    encoder.grow(x[:1])
    alone, beside = encoder(x.pick(torch.tensor([0]), 2))[0], encoder(x)[0]
    found = Remembered(x, encoder.all_features(x), per_word).find(x[torch.tensor([1, 0])])[1]
    for features in (beside, found):
        torch.testing.assert_close(features[:2] if per_word else features, alone)


def test_dropout_drops_its_rate_and_keeps_the_mean():
    torch.manual_seed(0)
    first, second = (dropout(torch.ones(999, 401), 0.3) for _ in range(2))
    assert (first == 0).float().mean() == pytest.approx(0.3, abs=0.003)
    assert first.mean() == pytest.approx(1, abs=0.005)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(0.09, abs=0.003)
