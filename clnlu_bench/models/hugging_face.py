"""Loads Hugging Face checkpoints. One that lacks a part is refused, where transformers would make it up."""

from functools import cache
from typing import Any

import torch
import transformers

from clnlu_bench.errors import ClnluError
from clnlu_bench.models.encoder import CHECKING
from clnlu_bench.pretrained import locate

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

SAMPLE_WORDS = ["please", "book", "2", "flights", "to", "Oslo", ",", "tomorrow"]


def load_tokenizer(name: str) -> Any:
    return _tokenizer(name, CHECKING.get())


@cache
def _tokenizer(name: str, checked: bool) -> Any:
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(locate(name).path, add_prefix_space=True)
    except (OSError, ValueError) as error:
        raise ClnluError(f"{name!r} has no tokenizer that can be loaded: {error}") from error
    if checked and not any(map(str.isalnum, tokenizer.get_vocab().keys() - tokenizer.get_added_vocab().keys())):
        raise ClnluError(f"{name!r} has no tokenizer files. Save its tokenizer there with `save_pretrained`.")
    return tokenizer


def word_prefix(name: str) -> str:
    """What each word but the first needs before it, so that it is cut into the same pieces as in running text."""
    if not CHECKING.get():
        return ""
    tokenizer, (first, *later) = load_tokenizer(name), SAMPLE_WORDS
    running = tokenizer(" ".join(SAMPLE_WORDS))["input_ids"]
    for prefix in ("", " "):
        if tokenizer([first, *(prefix + word for word in later)], is_split_into_words=True)["input_ids"] == running:
            return prefix
    raise ClnluError(f"{name!r} cannot tag slots: its tokenizer cuts single words otherwise than running text.")


def load_network(name: str, layers: int | None = None, with_decoder: bool = False) -> Any:
    """The model as published, without a pooler unless it has a trained one. Callers copy it before they change it."""
    return _network(name, layers, with_decoder, CHECKING.get())


@cache
def _network(name: str, layers: int | None, with_decoder: bool, checked: bool) -> Any:
    options: dict[str, Any] = {} if layers is None else {"num_hidden_layers": layers}
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)  # for any weight that the checkpoint lacks
            # With kernels, a model on a GPU would fetch code from the Hub and run it.
            network, loaded = transformers.AutoModel.from_pretrained(
                locate(name).path, dtype=torch.float32, use_kernels=False, output_loading_info=True, **options
            )
    except (OSError, ValueError, RuntimeError) as error:
        raise ClnluError(f"{name!r} is not a Hugging Face encoder: {error}") from error
    if not checked:
        return network
    if not _reads_text(network):
        raise ClnluError(f"{name!r} is a {type(network).__name__}, which does not read text alone.")
    if with_decoder and not network.config.is_encoder_decoder:
        raise ClnluError(f"{name!r} is no encoder-decoder: set encoder.pooling=mean.")
    # A decoder's state stands for the next token, so it would put every tag one place late.
    drops_decoder = network.config.is_encoder_decoder and not with_decoder
    unused = ("pooler.", "decoder.") if drops_decoder else "pooler."
    if missing := sorted(key for key in loaded["missing_keys"] if not key.startswith(unused)):
        raise ClnluError(
            f"{name!r} lacks {len(missing)} of the {len(network.state_dict())} weights of a {type(network).__name__}"
            f"{f' with {layers} layers (encoder.layers)' if layers else ''}, such as {missing[0]}. "
            "They would be trained from random values."
        )
    if loaded["missing_keys"]:
        network.pooler = None
    return network.get_encoder() if drops_decoder else network


@cache
def load_output_embeddings(name: str) -> torch.Tensor:
    """The published layer (tokens, size) from which a decoder reads its next token."""
    family: Any = transformers.AutoModelForCausalLM
    with torch.random.fork_rng(devices=[]):
        network, loaded = family.from_pretrained(
            locate(name).path, dtype=torch.float32, use_kernels=False, output_loading_info=True
        )
    if loaded["missing_keys"] or load_tokenizer(name).eos_token_id is None:
        raise ClnluError(f"{name!r} cannot write: it lacks its output layer or a token for the end of a text.")
    weight: torch.Tensor = network.get_output_embeddings().weight.detach()
    return weight


def is_causal(network: Any) -> bool:
    """Whether a token sees none after it."""
    return any(getattr(layer, "is_causal", False) for layer in network.modules())


def _reads_text(network: Any) -> bool:
    return network.main_input_name == "input_ids" and not hasattr(network.config, "vision_config")
