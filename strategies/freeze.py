"""After the base stage, train only the output layer."""

from typing import ClassVar

from clnlu_bench import Groups, Learner, Search

from .finetune import FineTune

# A rate that suits a pretrained encoder is too slow for an output layer alone.
LEAST_LR = 1e-3


class Freeze(FineTune):
    class Settings(FineTune.Settings):
        train_search: ClassVar[dict[str, Search]] = {"epochs": Search(5, 400, log=True)}

    def expand(self, learner: Learner) -> None:
        learner.model.encoder.requires_grad_(False)

    def parameter_groups(self, learner: Learner) -> Groups:
        lr = learner.settings.head_lr or max(learner.settings.lr, LEAST_LR)
        return learner.groups(lr * self.settings.lr_scale)
