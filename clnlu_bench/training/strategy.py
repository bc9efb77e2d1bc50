"""The base class of all strategies."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any, ClassVar

from avalanche.core import SupervisedPlugin
from torch import Tensor

from clnlu_bench import settings as typed
from clnlu_bench.models.model import Model, build_model
from clnlu_bench.models.tokens import Tokens
from clnlu_bench.records.schema import Category
from clnlu_bench.training.optimizer import Groups

if TYPE_CHECKING:
    from clnlu_bench.training.learner import Learner


class Strategy(SupervisedPlugin):  # type: ignore[misc]
    """An Avalanche plugin with typed settings. As it stands, it fine-tunes on one experience after another.

    Besides Avalanche's hooks it has the methods below. Whatever it keeps in attributes is checkpointed and
    counts towards its size; what prediction needs belongs in the model's parameters and buffers.
    """

    class Settings(typed.Settings):
        pass

    # The names of problems. Empty means all.
    works_with: ClassVar[Collection[str]] = ()
    # `attrnn`, `textcnn`, `transformer`, `decoder` or a registered name. Empty means any.
    encoders: ClassVar[Collection[str]] = ()
    category: ClassVar[Category] = "rehearsal-free"
    citation: ClassVar[str] = ""
    # The base model is shared between rows, so epoch and iteration hooks start after it unless this is set.
    own_base: ClassVar[bool] = False
    # Each task is learned apart and never touched again, so its slice is scored only once.
    per_task: ClassVar[bool] = False

    def __init__(self, settings: Any) -> None:
        super().__init__()
        self.settings = settings

    @property
    def gives_scores(self) -> bool:
        """Whether its predictions are the decoding of its `label_scores`."""
        return getattr(self.predict, "__func__", None) is Strategy.predict

    def plugins(self) -> list[SupervisedPlugin]:
        """Further Avalanche plugins to run beside this one."""
        return []

    def build_model(self, learner: "Learner") -> Model:
        return build_model(learner.setup.kind, learner.setup.encoder)

    def expand(self, learner: "Learner") -> None:
        """Change the model's structure before each step after the first. Loading a model replays this."""

    def parameter_groups(self, learner: "Learner") -> Groups:
        """What the optimizer trains in this step, and at which rates."""
        return learner.groups(learner.settings.lr, learner.settings.head_lr)

    def fit(self, learner: "Learner") -> None:
        """Learn from `learner.train_data`."""
        learner.run_epochs()

    def label_scores(self, model: Model, x: Tokens, t: Tensor) -> Tensor:
        """Logits or log-probabilities (B, C) or (B, C, L), for the board to decode. It must change nothing."""
        return model.scored(model(x, t))

    def predict(self, model: Model, x: Tokens, t: Tensor) -> Tensor:
        """Label ids (B,) or (B, L). It must change nothing."""
        return model.decode(self.label_scores(model, x, t), x)

    def confidence(self, model: Model, x: Tokens, t: Tensor) -> Tensor | None:
        """How sure (B,), from 0 to 1. By default, the probability that `label_scores` give the prediction."""
        return None

    def extras(self, learner: "Learner") -> dict[str, float]:
        """Figures of the strategy's own, for the record of each step."""
        return {}
