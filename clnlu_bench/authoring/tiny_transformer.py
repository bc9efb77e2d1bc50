"""A tiny BERT with random weights, so that strategies for Hugging Face encoders can be checked offline."""

from collections.abc import Iterable
from pathlib import Path

import torch
import transformers

SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")


def write_tiny_transformer(folder: Path, words: Iterable[str]) -> None:
    transformers.logging.disable_progress_bar()
    vocabulary = {token: index for index, token in enumerate([*SPECIAL_TOKENS, *sorted(set(words))])}
    config = transformers.BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=48,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=96,
        initializer_range=0.1,
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        transformers.BertModel(config).save_pretrained(folder)
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
