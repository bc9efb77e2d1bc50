"""Decoder-only models and encoder-decoders, with tiny random weights."""

import pytest
import tokenizers
import torch
import transformers

from clnlu_bench import ClnluError, ContinualModel, EncoderSettings, Utterance, build_model
from clnlu_bench.models.numerics import precision

WORDS = ["please", "book", "two", "flights", "to", "Oslo", "tomorrow"]
USUAL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 32}
BART = {f"{side}_{what}": 2 for side in ("encoder", "decoder") for what in ("layers", "attention_heads", "ffn_dim")}
FAMILIES = {
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 2},
    "gpt_neox": USUAL,
    "llama": USUAL | {"num_key_value_heads": 2},
    "bart": BART | {"d_model": 32},
    "t5": {"d_model": 32, "num_layers": 2, "num_heads": 2, "d_kv": 16, "d_ff": 32},
}


def saved(folder, family, sizes):
    """Like GPT-2's, its tokenizer has no token for padding or for unknown words."""
    cutter = tokenizers.ByteLevelBPETokenizer()
    cutter.train_from_iterator([" ".join(WORDS)] * 2, special_tokens=["<end>"], show_progress=False)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=cutter._tokenizer, eos_token="<end>")
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(
        transformers.AutoConfig.for_model(family, vocab_size=len(tokenizer), **sizes)
    )
    model.save_pretrained(folder)
    return tokenizer, (model.get_encoder() if model.config.is_encoder_decoder else model).eval()


@pytest.mark.parametrize("family", FAMILIES)
def test_features_are_the_stock_models_on_each_text_alone(tmp_path, family):
    tokenizer, stock = saved(tmp_path, family, FAMILIES[family])
    texts = [" ".join(WORDS), "book two"]
    states = [stock(torch.tensor([tokenizer(text)["input_ids"]]))[0][0] for text in texts]
    for pooling, pool in {"mean": lambda each: each.mean(0), "last": lambda each: each[-1]}.items():
        encoder = build_model("classes", EncoderSettings(name=str(tmp_path), pooling=pooling)).encoder.eval()
        torch.testing.assert_close(
            encoder(encoder.tokenize(texts)), torch.stack([*map(pool, states)]), atol=1e-4, rtol=0
        )


@pytest.mark.parametrize("family", ["bart", "t5"])
def test_an_encoder_decoder_can_be_pooled_over_its_decoder(tmp_path, family):
    tokenizer, _ = saved(tmp_path, family, FAMILIES[family] | {"decoder_start_token_id": 2, "pad_token_id": 0})
    stock, texts = transformers.AutoModelForSeq2SeqLM.from_pretrained(tmp_path), [" ".join(WORDS), "book two"]
    whole, expected = transformers.AutoModel.from_pretrained(tmp_path), []
    for ids in (torch.tensor([tokenizer(text)["input_ids"]]) for text in texts):
        expected.append(whole(ids, decoder_input_ids=stock.prepare_decoder_input_ids_from_labels(ids))[0][0].mean(0))
    settings = {"encoder.name": str(tmp_path), "encoder.pooling": "decoder", "train.epochs": 20, "train.lr": 3e-3}
    model = ContinualModel.new("classes", "finetune", settings)
    encoder = model.learner.model.encoder.eval()
    x, start = encoder.tokenize(texts), encoder.network.get_input_embeddings().weight.clone()
    torch.testing.assert_close(encoder(x), torch.stack(expected), atol=1e-4, rtol=0)
    torch.testing.assert_close(encoder.states(x, encoder.random_prompts(2, 0)), encoder.states(x))

    encoder.read_depths(2)
    ids = x.ids[:1]
    late = stock.prepare_decoder_input_ids_from_labels(ids)
    inner = whole(ids, decoder_input_ids=late, output_hidden_states=True).decoder_hidden_states[1]
    torch.testing.assert_close(encoder(x)[0, :32], inner[0].mean(0), atol=1e-4, rtol=0)
    encoder.read_depths(1)

    model.learn([Utterance(text, text) for text in texts])
    model.save(tmp_path / "kept/model")
    assert ContinualModel.load(tmp_path / "kept/model").frames(texts) == model.frames(texts)
    assert model.predict(texts) == texts and not torch.equal(encoder.network.get_input_embeddings().weight, start)


def test_pooling_over_a_decoder_is_refused_for_other_families(tmp_path):
    saved(tmp_path, "gpt2", FAMILIES["gpt2"])
    with pytest.raises(ClnluError, match="no encoder-decoder"):
        build_model("classes", EncoderSettings(name=str(tmp_path), pooling="decoder"))


@pytest.mark.parametrize("family", FAMILIES)
def test_it_learns_frames_and_loads_again(tmp_path, family):
    saved(tmp_path, family, FAMILIES[family])
    data = [Utterance("book two", "book", None, ("O", "B-count")), Utterance("to Oslo", "go", None, ("O", "B-city"))]
    model = ContinualModel.new(
        "frames", "finetune", {"encoder.name": str(tmp_path), "train.epochs": 40, "train.lr": 3e-3}
    )
    model.learn(data)
    model.save(tmp_path / "kept/model")
    assert ContinualModel.load(tmp_path / "kept/model").predict(data) == [(each.intent, [*each.tags]) for each in data]


@pytest.mark.parametrize("family", ["gpt2", "gpt_neox", "llama"])
def test_a_decoder_is_packed(tmp_path, family):
    saved(tmp_path, family, FAMILIES[family])
    assert not build_model("classes", EncoderSettings(name=str(tmp_path))).encoder.pays_for_padding


@pytest.mark.parametrize(("bias", "is_rounded"), [(0, True), (100, False)])
def test_a_model_that_bfloat16_would_spoil_stays_in_float32(tmp_path, bias, is_rounded):
    """Pythia's queries and keys have large biases, which leave no digits for the rest."""
    _, stock = saved(tmp_path, "gpt_neox", USUAL | {"initializer_range": 0.1, "rotary_pct": 0})
    for layer in stock.layers:
        layer.attention.query_key_value.bias.data.view(4, 3, -1)[:, :2] = bias
    stock.save_pretrained(tmp_path)
    with precision("bfloat16"):
        encoder = build_model("classes", EncoderSettings(name=str(tmp_path))).encoder.eval()
        mixed = encoder(x := encoder.tokenize([" ".join(WORDS), "book two"]))
    assert torch.equal(mixed, encoder(x)) != is_rounded


def test_barts_dropout_keeps_its_rate_and_its_table_learns(tmp_path, monkeypatch):
    saved(tmp_path, "bart", FAMILIES["bart"] | {"dropout": 0.25})
    model = ContinualModel.new("classes", "finetune", {"encoder.name": str(tmp_path), "train.epochs": 2})
    table, rates = model.learner.model.encoder.network.get_input_embeddings(), set()
    start = table.weight.clone()
    monkeypatch.setattr("clnlu_bench.models.numerics.dropout", lambda values, rate: rates.add(rate) or values)
    model.learn(data := [Utterance("book two", "book"), Utterance("to Oslo", "go")])
    x = model.tokenize(data)
    assert 0.25 in rates and (table.weight != start).any(1).nonzero()[:, 0].tolist() == x.ids[x.mask].unique().tolist()


@pytest.mark.parametrize("family", FAMILIES)
def test_prompts_stand_as_the_tokens_whose_embeddings_they_are(tmp_path, family):
    saved(tmp_path, family, FAMILIES[family])
    encoder = build_model("classes", EncoderSettings(name=str(tmp_path))).encoder.eval()
    whole, rest = (encoder.tokenize([f"{start} two flights", f"{start} Oslo"]) for start in ("please book", ""))
    prompts = encoder.embedded(whole.ids[:, : whole.shape[1] - rest.shape[1]])
    torch.testing.assert_close(encoder.states(rest, prompts)[whole.mask], encoder.states(whole)[whole.mask])


def test_a_suffix_is_read_after_each_utterance_and_is_no_part_of_its_text(tmp_path):
    tokenizer, _ = saved(tmp_path, "gpt2", FAMILIES["gpt2"])
    x = build_model("classes", EncoderSettings(name=str(tmp_path), suffix=" tomorrow")).encoder.tokenize(["book"])
    assert (x.ids.tolist(), [*x.texts]) == (tokenizer(["book tomorrow"])["input_ids"], ["book"])


def test_a_model_of_images_is_refused(tmp_path):
    saved(tmp_path, "vit", USUAL)
    with pytest.raises(ClnluError, match="does not read text"):
        build_model("classes", EncoderSettings(name=str(tmp_path)))
