"""ProgModel: each experience gets a small component, which reads the frozen one before it through a gate."""

import copy
from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal, cast

import torch
from pydantic import Field
from torch import Tensor, nn

from clnlu_bench import (
    AttRnn,
    BiLstm,
    Examples,
    Groups,
    Head,
    LabelHead,
    Learner,
    Model,
    PredictionOnly,
    Search,
    Strategy,
    Tokens,
    WordEmbedding,
    mixed_precision,
)
from clnlu_bench import dropout as drop

from ._engines import CITATION, combined

# V starts as SLOPE × I, where the sigmoid is nearly the line ½ + z / 4. Whatever reads a gated state undoes
# that line first, so a new component starts out as the function of the one before it.
SLOPE = 0.5
GAIN = 4 / SLOPE


def context_gate(own: Tensor, projected: Tensor) -> Tensor:
    """h̃ᵗ = hᵗ + σ(Vᵗ h̃ᵗ⁻¹), given hᵗ and the product with Vᵗ."""
    return own + torch.sigmoid(projected)


class Projection(nn.Module):
    """V, kept small as a multiple of the identity plus a learned term of low rank."""

    def __init__(self, size: int, rank: int) -> None:
        super().__init__()
        self.down, self.up = nn.Linear(size, rank, bias=False), nn.Linear(rank, size, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, states: Tensor) -> Tensor:
        change: Tensor = self.up(self.down(states))
        return SLOPE * (states.float() + change)


class InheritedHead(Head):
    """A copy of the output layer before it, beside a layer for the labels that are new."""

    def __init__(self, earlier: nn.Module, size: int) -> None:
        super().__init__()
        layers = [layer for layer in earlier.modules() if isinstance(layer, LabelHead)]
        self.inherited, self.added = LabelHead(size), LabelHead(size)
        self.inherited.weight = nn.Parameter(torch.cat([layer.weight.detach() for layer in layers]))
        self.inherited.bias = nn.Parameter(torch.cat([layer.bias.detach() for layer in layers]))

    def grow(self, y: Tensor, t: Tensor) -> None:
        self.added.grow(y - len(self.inherited.bias), t)

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([self.inherited(features), self.added(features)], 1)


class Component(nn.Module):
    """Mᵗ: embeddings for its own words, a small new BiLSTM, the gate, and inherited attention and output."""

    def __init__(self, base: AttRnn, attention: nn.Module, head: nn.Module, settings: "ProgModel.Settings") -> None:
        super().__init__()
        size, hidden = 2 * base.settings.hidden_size, settings.hidden_size
        self.embedding = WordEmbedding(base.vectors.size)
        self.bilstm = BiLstm(base.vectors.size, hidden)
        self.widen = nn.Linear(2 * hidden, size, bias=False)
        nn.init.zeros_(self.widen.weight)
        self.projection = Projection(size, settings.gate_rank)
        self.attention = copy.deepcopy(attention).requires_grad_()
        self.head = InheritedHead(head, base.size)

    def forward(self, embedded: Tensor, earlier: Tensor, x: Tokens) -> Tensor:
        """The states (B, L, size), on the scale of the `earlier` ones."""
        own = self.widen(self.bilstm(embedded, x)).float() / GAIN
        return GAIN * (context_gate(own, self.projection(earlier)) - 0.5)

    def parameter_groups(self, lr: float, settings: "ProgModel.Settings") -> Groups:
        scaled: list[tuple[float, list[nn.Module]]] = [
            (settings.lr_scale, [self.embedding, self.bilstm, self.widen]),
            (settings.inherited_scale, [self.projection, self.attention, self.head.inherited]),
            (1, [self.head.added]),
        ]
        return [{"params": list(nn.ModuleList(parts).parameters()), "lr": lr * scale} for scale, parts in scaled]


class Progressive(Model):
    """The base model M⁰ and the components after it. Its output is that of the newest."""

    encoder: AttRnn

    def __init__(self, base: Model) -> None:
        super().__init__(base.encoder, base.head)
        self.components = nn.ModuleList()

    @property
    def features_are_fixed(self) -> bool:
        return False  # components read the base's BiLSTM states, not its features

    def parts(self) -> list[Component]:
        return cast(list[Component], list(self.components))

    def add_component(self, settings: "ProgModel.Settings") -> None:
        self.requires_grad_(False)
        head = self.parts()[-1].head if self.components else self.head
        attention = self.parts()[-1].attention if self.components else self.encoder.attention
        self.components.append(Component(self.encoder, attention, head, settings))

    def grow(self, train: Examples, dev: Examples) -> None:
        newest, words = self.parts()[-1], train.x.ids[train.x.mask].unique()
        with torch.no_grad():
            *_, start = self._embeddings(words)
        newest.embedding.add(words, start)
        newest.head.grow(Examples.cat([train, dev]).y, train.t)

    def _embeddings(self, ids: Tensor) -> Iterator[Tensor]:
        """Each component's vectors. For a word that is not its own, it uses those of the one before it."""
        yield (embedded := self.encoder.embed(ids))
        for component in self.parts():
            yield (embedded := component.embedding(ids, embedded))

    def states(self, x: Tokens) -> list[Tensor]:
        base, *later = self._embeddings(x.ids)
        dropout = self.encoder.settings.dropout if self.training else 0
        states = [self.encoder.bilstm(drop(base, dropout), x)]
        for component, embedded in zip(self.parts(), later, strict=True):
            states.append(component(drop(embedded, dropout), states[-1], x))
        states[-1] = drop(states[-1], dropout)
        return states

    def forward(self, x: Tokens, t: Tensor | None = None) -> Tensor:
        newest = self.parts()[-1]
        with mixed_precision(x):
            logits: Tensor = newest.head(newest.attention(self.states(x)[-1], x))
        return logits

    def votes(self, x: Tokens) -> Tensor:
        readers = [
            (self.encoder.attention, self.head),
            *((each.attention, each.head) for each in self.parts()),
        ]
        with mixed_precision(x):
            logits = [head(attention(h, x)) for (attention, head), h in zip(readers, self.states(x), strict=True)]
        embeddings = [self.encoder.embedding, *(each.embedding for each in self.parts())]
        return combined(logits, [embedding.vocabulary(x.ids)[0] for embedding in embeddings])


class ProgModel(Strategy):
    class Settings(Strategy.Settings):
        """Rates are multiples of `train.lr`: `lr_scale` for what a component has new, and `inherited_scale` for
        what it takes over. The output rows of new labels start from nothing, and learn at the full rate."""

        engine: Annotated[Literal["t", "c"], PredictionOnly] = "c"
        hidden_size: Annotated[int, Search(16, 128, log=True)] = Field(32, ge=1)
        gate_rank: int = Field(8, ge=1)
        lr_scale: Annotated[float, Search(0.1, 3, log=True)] = Field(0.6, gt=0)
        inherited_scale: Annotated[float, Search(0.003, 1, log=True)] = Field(0.06, ge=0)
        train_search: ClassVar[dict[str, Search]] = {"epochs": Search(3, 40, log=True)}

    settings: Settings
    works_with = ("slots",)
    encoders = ("attrnn",)
    citation = CITATION

    def expand(self, learner: Learner) -> None:
        model = learner.model if isinstance(learner.model, Progressive) else Progressive(learner.model)
        model.add_component(self.settings)
        learner.model = model

    def parameter_groups(self, learner: Learner) -> Groups:
        newest = cast(Progressive, learner.model).parts()[-1]
        return newest.parameter_groups(learner.settings.lr, self.settings)

    def label_scores(self, model: Model, x: Tokens, t: Tensor) -> Tensor:
        if self.settings.engine == "c" and isinstance(model, Progressive):
            return model.votes(x).log()
        return super().label_scores(model, x, t)
