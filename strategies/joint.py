"""The upper bound: keep all data, and train from scratch on it at each step."""

from typing import Any

from clnlu_bench import Examples, Learner, Strategy


class Joint(Strategy):
    category = "bound"
    train: Examples | None = None
    dev: Examples | None = None

    def expand(self, learner: Learner) -> None:
        learner.model = self.build_model(learner)

    def after_train_dataset_adaptation(self, learner: Learner, **_: Any) -> None:
        learner.train_data = self.train = Examples.cat([self.train, learner.train_data])
        learner.dev_data = self.dev = Examples.cat([self.dev, learner.dev_data])
