import json
import shutil

import pytest
import safetensors.torch
import tokenizers
import torch
import transformers
from cells import records_of, tokens

from clnlu_bench import ClnluError, EncoderSettings, build_model, load_model, pretrained, registry
from clnlu_bench.models.transformer import Transformer

WORDS = ["please", "book", "two", "flights", "to", "Oslo", "tomorrow"]


@pytest.fixture
def folder(tmp_path, tiny_bert):
    return shutil.copytree(tiny_bert, tmp_path / "encoder")


def encoder_in(folder, **settings):
    return Transformer(EncoderSettings(name=str(folder), **settings), per_word="pooling" not in settings).eval()


def rewrite_weights(folder, rename):
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    kept = {rename(key): value for key, value in weights.items() if rename(key)}
    safetensors.torch.save_file(kept, folder / "model.safetensors", {"format": "pt"})


@pytest.mark.parametrize("rename", [lambda key: f"wrapper.{key}", lambda key: key * ("layer.1.output" not in key)])
def test_weights_that_would_be_random_are_refused(folder, rename):
    rewrite_weights(folder, rename)
    with pytest.raises(ClnluError, match=r"lacks \d+ of the \d+ weights"):
        encoder_in(folder)
    with pytest.raises(ClnluError, match="lacks"):
        build_model("slots", EncoderSettings(name="attrnn", vectors=str(folder)))


def test_more_layers_than_the_checkpoint_has_are_refused(folder):
    assert len(encoder_in(folder, layers=1).network.encoder.layer) == 1
    with pytest.raises(ClnluError, match=r"encoder\.layers"):
        encoder_in(folder, layers=3)


def test_a_missing_pooler_matters_only_if_it_is_asked_for(folder):
    rewrite_weights(folder, lambda key: key * ("pooler" not in key))
    assert encoder_in(folder, pooling="mean").pooler is None
    with pytest.raises(ClnluError, match="no trained pooler"):
        encoder_in(folder, pooling="pooler")


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta", "modernbert"])
def test_a_folder_with_no_tokenizer_is_refused(tmp_path, family):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    transformers.AutoModel.from_config(transformers.AutoConfig.for_model(family, **sizes)).save_pretrained(tmp_path)
    with pytest.raises(ClnluError, match="has no tokenizer"):
        encoder_in(tmp_path)


@pytest.fixture(scope="module")
def modern_bert(tmp_path_factory):
    """Like the published one, it has a sliding window, and a tokenizer that ignores `add_prefix_space`."""
    folder, cutter = tmp_path_factory.mktemp("modern"), tokenizers.ByteLevelBPETokenizer()
    cutter.train_from_iterator([" ".join(WORDS)] * 2, special_tokens=["[PAD]", "[UNK]"], show_progress=False)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=cutter._tokenizer, unk_token="[UNK]")
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    special = dict.fromkeys([f"{name}_token_id" for name in ("pad", "bos", "eos", "cls", "sep")], 0)
    config = transformers.ModernBertConfig(vocab_size=len(tokenizer), initializer_range=0.3, **sizes, **special)
    torch.manual_seed(0)
    transformers.ModernBertModel(config).save_pretrained(folder)
    return folder


@pytest.mark.parametrize(("length", "packs"), [(40, True), (200, False)])
def test_a_sliding_window_is_kept_at_any_length(modern_bert, length, packs):
    torch.manual_seed(0)
    encoder, x = encoder_in(modern_bert, max_length=length), torch.randint(3, 200, (2, length))
    torch.testing.assert_close(encoder(tokens(x)), transformers.AutoModel.from_pretrained(modern_bert)(x)[0])
    assert encoder.pays_for_padding != packs


def test_words_are_cut_as_in_running_text(modern_bert):
    x = encoder_in(modern_bert).tokenize([WORDS])
    running = transformers.AutoTokenizer.from_pretrained(modern_bert)(" ".join(WORDS))["input_ids"]
    assert x.ids.tolist() == [running] and x.texts.tolist() == [WORDS]
    assert x.word_starts.sum() == len(WORDS)


def test_a_kept_model_from_before_the_checks_opens_as_it_was_trained(tmp_path, monkeypatch, modern_bert):
    with monkeypatch.context() as before:
        before.setattr("clnlu_bench.models.transformer.word_prefix", lambda _: "")
        (record,) = records_of(
            tmp_path, "finetune", settings={"encoder.name": str(modern_bert), "train.epochs": 8}, keep_model=True
        )
    (path,) = tmp_path.rglob("*.safetensors")
    texts = [each.tokens for each in registry.scenario("demo-slots").stream({}).slices(0, "test")[-1].utterances]
    recorded = [[record.labels[label] for label in labels] for labels in record.slices[-1].predictions]
    assert load_model(path, strategy="finetune").predict(texts) != recorded
    with safetensors.safe_open(path, "pt") as file:
        manifest = json.loads(file.metadata()["clnlu-bench"])
    del manifest["encoder_checked"]
    manifest["format_version"] = 1
    safetensors.torch.save_file(
        safetensors.torch.load_file(path), tmp_path / "old", {"clnlu-bench": json.dumps(manifest)}
    )
    assert load_model(tmp_path / "old").predict(texts) == recorded


def test_a_sharded_checkpoint_is_downloaded_whole_and_loads(tmp_path, monkeypatch, folder):
    stock, published = transformers.AutoModel.from_pretrained(folder), tmp_path / "published"
    stock.save_pretrained(published, max_shard_size="60KB")
    transformers.AutoTokenizer.from_pretrained(folder).save_pretrained(published)
    shards = set(json.loads((published / "model.safetensors.index.json").read_text())["weight_map"].values())
    cached = tmp_path / "hub/models--some--shards"
    (snapshot := cached / "snapshots/abc").mkdir(parents=True)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text("abc")

    def download(_repository, revision, allow_patterns):
        for file in (each for pattern in allow_patterns for each in published.glob(pattern)):
            shutil.copy(file, snapshot)

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    assert len(shards) > 1 and pretrained.locate("some/shards").revision == "abc"
    ours = Transformer(EncoderSettings(name="some/shards"), per_word=True).network
    assert all(torch.equal(value, stock.get_parameter(name)) for name, value in ours.named_parameters())
    (snapshot / max(shards)).unlink()
    assert pretrained.on_disk("some/shards") is None
