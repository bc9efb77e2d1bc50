import pickle
import random
import shutil

import pytest
import torch
import transformers
from cells import tokens

from clnlu_bench import IGNORE, ClnluError, EncoderSettings, Utterance, problem_named
from clnlu_bench.models import transformer
from clnlu_bench.models.packing import Padding, fill_bins
from clnlu_bench.models.transformer import Transformer
from clnlu_bench.training.labelling import labelled

SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 64}
FAMILIES = {
    "bert": (transformers.BertConfig(vocab_size=200, **SMALL), True),
    "roberta": (transformers.RobertaConfig(vocab_size=200, **SMALL), True),
    "distilbert": (
        transformers.DistilBertConfig(vocab_size=200, dim=32, n_layers=2, n_heads=4, hidden_dim=64),
        True,
    ),
    "mpnet": (transformers.MPNetConfig(vocab_size=200, **SMALL), False),  # its relative positions span a row
}


def ragged(seed):
    torch.manual_seed(seed)
    width = 13 + 20 * seed  # later seeds outgrow the narrowest bins
    return torch.randint(7, 200, (9, width)) * (torch.arange(width) < torch.randint(1, width + 1, (9, 1)))


@pytest.mark.parametrize("layout", ["packed", "padded", "cuda"])
@pytest.mark.parametrize("family", FAMILIES)
def test_output_and_gradients_equal_the_stock_padded_models(tmp_path, monkeypatch, tiny_bert, family, layout):
    if layout == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
    device = "cuda" if layout == "cuda" else "cpu"
    config, packs = FAMILIES[family]
    config.initializer_range = 0.3
    shutil.copytree(tiny_bert, tmp_path, dirs_exist_ok=True)
    stock = transformers.AutoModel.from_config(config).eval()
    stock.save_pretrained(tmp_path)
    ours = Transformer(EncoderSettings(name=str(tmp_path)), per_word=True).eval().to(device)
    assert ours.pays_for_padding != packs
    if layout == "padded":
        monkeypatch.setattr(transformer, "lay_out", lambda x, _heads, is_causal: Padding(x, is_causal))
    for seed in range(4):
        x = ragged(seed)
        expected = stock(input_ids=x, attention_mask=(x != 0).long())[0][x != 0]
        actual, weights = ours(tokens(x).to(device)).cpu()[x != 0], torch.randn_like(expected)
        torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)
        (expected * weights).sum().backward()
        (actual * weights).sum().backward()
    for name, parameter in ours.network.named_parameters():
        torch.testing.assert_close(parameter.grad.cpu(), stock.get_parameter(name).grad, atol=1e-2, rtol=1e-3)


@pytest.mark.parametrize("seed", range(20))
def test_bins_hold_each_item_whole_and_apart_from_the_others(seed):
    chance = random.Random(seed)
    sizes = [chance.randint(0, 32) for _ in range(chance.randint(1, 70))]
    spans = [range(start, start + size) for start, size in zip(fill_bins(sizes, 32), sizes, strict=True) if size]
    assert len({cell for span in spans for cell in span}) == sum(sizes)
    assert all(span[0] // 32 == span[-1] // 32 for span in spans)
    assert len({span[0] // 32 for span in spans}) <= 1 + 2 * sum(sizes) // 32


def test_the_pooler_is_applied_to_each_utterance(tiny_bert):
    texts = ["add my alarm", "please cancel the wake up call for tomorrow"]
    encoder = Transformer(EncoderSettings(name=tiny_bert, pooling="pooler"), per_word=False).eval()
    batch = transformers.AutoTokenizer.from_pretrained(tiny_bert)(texts, padding=True, return_tensors="pt")
    expected = transformers.AutoModel.from_pretrained(tiny_bert)(**batch).pooler_output
    torch.testing.assert_close(encoder(encoder.tokenize(texts)), expected)


def test_inner_layers_are_read_beside_the_last(tiny_bert):
    encoder, x = Transformer(EncoderSettings(name=tiny_bert), per_word=True).eval(), ragged(0).clamp(max=60)
    encoder.read_depths(2)
    stock = transformers.AutoModel.from_pretrained(tiny_bert)
    states = stock(x, (x != 0).long(), output_hidden_states=True).hidden_states
    torch.testing.assert_close(encoder(tokens(x))[x != 0], torch.cat(states[1:], -1)[x != 0], atol=1e-4, rtol=0)
    assert pickle.loads(pickle.dumps(encoder)).size == 2 * stock.config.hidden_size


def test_each_word_carries_one_tag_however_it_is_cut(tiny_bert):
    encoder = Transformer(EncoderSettings(name=tiny_bert), per_word=True)
    utterance = Utterance("", None, ("osloish", "\u200b", "room"), ("B-city", "O", "B-thing"))
    examples = labelled(problem_named("slots"), [utterance], encoder.tokenize([utterance.tokens]), {}, 0)
    assert examples.y.tolist() == [[IGNORE, 0, IGNORE, 1, 2, IGNORE]]  # [CLS] oslo ##ish [UNK] room [SEP]


def test_an_overlong_utterance_is_refused_and_not_cut(tiny_bert):
    encoder = Transformer(EncoderSettings(name=tiny_bert, max_length=8), per_word=False)
    with pytest.raises(ClnluError, match=r"has 9 tokens.*encoder.max_length"):
        encoder.tokenize(["room " * 7])
