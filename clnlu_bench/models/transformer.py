"""Any Hugging Face encoder, decoder-only model or encoder-decoder."""

import copy
import inspect
import math
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from clnlu_bench.errors import ClnluError
from clnlu_bench.models.encoder import CHECKING, Encoder, mean_over_tokens
from clnlu_bench.models.growing import RowTable
from clnlu_bench.models.hugging_face import is_causal, load_network, load_tokenizer, word_prefix
from clnlu_bench.models.numerics import Dropout, FastDropout, is_mixed, mixed_precision
from clnlu_bench.models.packing import PACKED_ATTENTION, Padding, lay_out
from clnlu_bench.models.tokens import Text, Tokens
from clnlu_bench.settings import EncoderSettings

# Whether packing leaves the output as it is, by name, layers and longest utterance.
_packable: dict[tuple[str, int | None, int], bool] = {}
# As shares of a state's size. Rounding alone moves Pythia's by 4e-4 when packed, and by 0.4 in bfloat16.
PACKING_ERROR, BFLOAT16_ERROR = 2e-3, 0.15


class Transformer(Encoder):
    """A word's features are those of its first piece; an utterance's are pooled."""

    def __init__(self, settings: EncoderSettings, per_word: bool) -> None:
        super().__init__(settings, per_word)
        self.with_decoder = settings.pooling == "decoder" and not per_word
        self.network = copy.deepcopy(load_network(settings.name, settings.layers, self.with_decoder))
        self.network.config.use_cache = False
        self.size, self.is_causal = self.network.config.hidden_size, is_causal(self.network) and not self.with_decoder
        self.pad_id = load_tokenizer(settings.name).pad_token_id or 0
        self.word_prefix = word_prefix(settings.name) if per_word else ""
        # RoBERTa's family counts positions from just after its padding id.
        self.first_position = getattr(getattr(self.network, "embeddings", None), "padding_idx", -1) + 1
        positions = getattr(self.network.config, "max_position_embeddings", settings.max_length)
        self.positions = positions - self.first_position
        self.settings = settings.model_copy(update={"max_length": min(settings.max_length, self.positions)})
        self.inner_depths: list[int] = []
        self.pooler = self._take_pooler()
        for module in self.network.modules():
            if type(module) is nn.Dropout:
                module.__class__ = Dropout
        # An encoder and its decoder read one table through layers of their own.
        if _only_looks_up(table := self.network.get_input_embeddings()) and not self.with_decoder:
            table.__class__ = RowTable
        self.bears_bfloat16 = not (is_mixed() and CHECKING.get()) or self._rounds_alike()
        self.pays_for_padding = self.with_decoder or not self._start_packing()

    def _take_pooler(self) -> nn.Module | None:
        """The model's own pooler would see a packed row, so it is applied here or not at all."""
        pooler: nn.Module | None = getattr(self.network, "pooler", None)
        if pooler is not None:
            self.network.pooler = None
        if self.per_word or self.settings.pooling != "pooler":
            return None
        if pooler is None:
            raise ClnluError(f"{self.settings.name} has no trained pooler: set encoder.pooling=mean.")
        return pooler

    def _start_packing(self) -> bool:
        """Switch to packed attention if this model gives the same output with it as with its own."""
        model = self.settings.name, self.settings.layers, self.settings.max_length
        if model not in _packable:
            _packable[model] = self._packs_alike()
        if _packable[model]:
            self.network.set_attn_implementation(PACKED_ATTENTION)
        return _packable[model]

    @torch.no_grad()
    def _packs_alike(self) -> bool:
        """One of the probes is as long as an utterance may be, since a sliding window shows only beyond its width."""
        probes = [
            each.tolist()
            for each in self._some_ids(self.settings.max_length + 7).split([3, self.settings.max_length, 4])
        ]
        x, usual = Tokens.of([""] * len(probes), probes, probes), self.network.config._attn_implementation
        alone = (x.pick(torch.tensor([n]), len(p)) for n, p in enumerate(probes))
        expected = torch.cat([self._padded_states(each.ids, each.mask)[0] for each in alone])
        try:
            self.network.set_attn_implementation(PACKED_ATTENTION)
            errors = self._packed_states(x.ids, x.mask)[x.mask] - expected
            return bool((errors.norm(dim=1) <= PACKING_ERROR * expected.norm(dim=1)).all())
        except Exception:  # each family that cannot be packed fails in a way of its own
            return False
        finally:
            self.network.set_attn_implementation(usual)

    @torch.no_grad()
    def _rounds_alike(self) -> bool:
        ids = self._some_ids(min(16, self.settings.max_length))[None]
        with mixed_precision(ids, wanted=False):
            exact = self._padded_states(ids, ids >= 0)[0]
        with mixed_precision(ids):
            errors = self._padded_states(ids, ids >= 0)[0] - exact
        return bool(errors.norm() <= BFLOAT16_ERROR * (exact - exact.mean(0)).norm())

    def _some_ids(self, count: int) -> Tensor:
        ids: Tensor = torch.arange(count) % (self.network.get_input_embeddings().num_embeddings - 7) + 6
        return ids

    def pieces(self, utterances: Sequence[Text]) -> tuple[list[list[int]], list[list[bool]]]:
        tokenizer = load_tokenizer(self.settings.name)
        if not self.per_word:
            rows = tokenizer([f"{each}{self.settings.suffix}" for each in utterances])["input_ids"]
            return rows, [[False] * len(row) for row in rows]
        # A word that the tokenizer would drop, such as a zero-width space, still needs a tag.
        words = sorted({word for utterance in utterances for word in utterance})
        pieces = tokenizer(words, add_special_tokens=False)["input_ids"]
        dropped = {word for word, ids in zip(words, pieces, strict=True) if not ids}
        kept = [[(tokenizer.unk_token or "?") if w in dropped else w for w in utterance] for utterance in utterances]
        spaced = [[*words[:1], *(self.word_prefix + word for word in words[1:])] for words in kept]
        batch = tokenizer(spaced, is_split_into_words=True)
        owners = map(batch.word_ids, range(len(spaced)))
        return batch["input_ids"], [[now not in (None, last) for last, now in pairwise([None, *row])] for row in owners]

    def _layers(self) -> list[nn.Module]:
        """Empty for a family, such as ALBERT, that has no plain stack of layers."""
        if self.with_decoder:
            return list(next(each for each in self.network.get_decoder().children() if isinstance(each, nn.ModuleList)))
        count = self.network.config.num_hidden_layers
        stacks = (each for each in self.network.modules() if isinstance(each, nn.ModuleList) and len(each) == count)
        return list(next(stacks, []))

    def read_depths(self, count: int) -> None:
        last = len(self._layers())
        self.inner_depths = sorted({math.ceil(last * part / count) for part in range(1, count)} - {last})
        self.size = self.network.config.hidden_size * (len(self.inner_depths) + 1)

    def _states(self, **inputs: Any) -> Tensor:
        """`output_hidden_states` would leave hooks on the model that no checkpoint can hold."""
        inner: list[Tensor] = []

        def keep(_layer: nn.Module, _inputs: object, output: Any) -> None:
            inner.append(output[0] if isinstance(output, tuple) else output)

        with ExitStack() as hooks:
            for depth in self.inner_depths:
                hooks.enter_context(self._layers()[depth - 1].register_forward_hook(keep))
            last: Tensor = self.network(**inputs)[0]
        return torch.cat([*inner, last], -1) if inner else last

    def _padded_states(self, inputs: Tensor, mask: Tensor) -> Tensor:
        """`inputs` are ids (B, L) or their embeddings (B, L, d)."""
        for_decoder = _named(self._one_place_late(inputs), "decoder_") if self.with_decoder else {}
        with FastDropout() if self.training and inputs.is_cpu else nullcontext():
            return self._states(**_named(inputs), **for_decoder, attention_mask=mask.long())

    def _one_place_late(self, inputs: Tensor) -> Tensor:
        """The decoder reads the utterance as if it were writing it out."""
        start = getattr(self.network.config, "decoder_start_token_id", None) or 0
        first = torch.full((len(inputs), 1), start, device=inputs.device)
        return torch.cat([self.embedded(first) if inputs.is_floating_point() else first, inputs[:, :-1]], 1)

    def _packed_states(self, inputs: Tensor, mask: Tensor) -> Tensor:
        layout = lay_out(mask, self.network.config.num_attention_heads, self.is_causal)
        pieces, positions = layout.inputs(inputs, self.pad_id), layout.positions + self.first_position
        return layout.outputs(self._states(**_named(pieces), position_ids=positions[None], layout=layout))

    def embedded(self, ids: Tensor) -> Tensor:
        vectors: Tensor = self.network.get_input_embeddings()(ids)
        return vectors

    @torch.no_grad()
    def random_prompts(self, count: int, length: int) -> Tensor:
        """Prompts (count, length, d) to start from: the embeddings of random tokens."""
        table = self.network.get_input_embeddings()
        return self.embedded(torch.randint(table.num_embeddings, (count, length), device=table.weight.device))

    def states(self, x: Tokens, prompts: Tensor | None = None) -> Tensor:
        """The last layer's states (B, P + L, size), after any `prompts` (B, P, d), which stand as embeddings do."""
        inputs, mask = torch.where(x.mask, x.ids, self.pad_id), x.mask
        if prompts is not None:
            if prompts.shape[1] + x.shape[1] > self.positions:
                raise ClnluError(f"An utterance and its prompts have over {self.positions} tokens, which is too many.")
            inputs = torch.cat([prompts, self.embedded(inputs)], 1)
            mask = functional.pad(mask, (prompts.shape[1], 0), value=True)
        with mixed_precision(x, self.bears_bfloat16):
            return (self._padded_states if self.pays_for_padding else self._packed_states)(inputs, mask).float()

    def continued(self, embedded: Tensor, mask: Tensor, cache: Any) -> Tensor:
        """A decoder's states for tokens that follow those in its `cache`. `mask` covers both, and may have gaps."""
        count = embedded.shape[1]
        seen = {"attention_mask": mask.long()} if self.pays_for_padding else {"layout": Padding(mask, True, count)}
        # Transformers renamed this argument.
        seen["cache" if "cache" in inspect.signature(self.network.forward).parameters else "past_key_values"] = cache
        positions = (mask.cumsum(1) - 1)[:, -count:]
        with mixed_precision(embedded, self.bears_bfloat16):
            states = self._states(inputs_embeds=embedded, position_ids=positions, **seen)
        return states.float()

    def pooled(self, states: Tensor, x: Tokens) -> Tensor:
        if self.settings.pooling == "last":
            return states.take_along_dim((x.lengths - 1)[:, None, None], 1)[:, 0]
        return mean_over_tokens(states, x) if self.pooler is None or self.inner_depths else self.pooler(states)

    def encode(self, x: Tokens) -> Tensor:
        return self.states(x) if self.per_word else self.pooled(self.states(x), x)


def _only_looks_up(table: nn.Module) -> bool:
    """BART's table may also scale its rows."""
    return type(table) is nn.Embedding or getattr(table, "embed_scale", None) == 1


def _named(inputs: Tensor, prefix: str = "") -> dict[str, Tensor]:
    return {prefix + ("inputs_embeds" if inputs.is_floating_point() else "input_ids"): inputs}
