"""A tiny BERT and GPT-2 with random weights, so that strategies for Hugging Face models can be checked offline."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers

SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")


def write_tiny_transformer(folder: Path, words: Iterable[str]) -> None:
    vocabulary = {token: index for index, token in enumerate([*SPECIAL_TOKENS, *sorted(set(words))])}
    config = transformers.BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=48,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=96,
        initializer_range=0.1,
    )
    _write(transformers.BertModel, config, folder)
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)


def write_tiny_decoder(folder: Path, words: Iterable[str]) -> None:
    cutter = tokenizers.ByteLevelBPETokenizer(add_prefix_space=True)
    cutter.train_from_iterator(sorted(set(words)), min_frequency=1, special_tokens=["<end>"], show_progress=False)
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer.from_str(cutter.to_str()), eos_token="<end>"
    )
    tokenizer.save_pretrained(folder)
    sizes: dict[str, Any] = {"n_embd": 48, "n_layer": 2, "n_head": 2, "initializer_range": 0.1}
    config = transformers.GPT2Config(vocab_size=len(tokenizer), bos_token_id=0, eos_token_id=0, **sizes)
    _write(transformers.GPT2LMHeadModel, config, folder)


def _write(family: Any, config: transformers.PreTrainedConfig, folder: Path) -> None:
    transformers.logging.disable_progress_bar()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        family(config).save_pretrained(folder)
