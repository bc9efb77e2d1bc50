"""The upper bound: keep all data, and train from scratch on it at each step."""

from typing import Any, ClassVar

from clnlu_bench import Examples, Learner, Search, Strategy


class Joint(Strategy):
    class Settings(Strategy.Settings):
        train_search: ClassVar[dict[str, Search]] = {
            "lr": Search(0.2, 5, log=True, relative=True),
            "head_lr": Search(1e-4, 1e-1, log=True, problems=("tasks", "classes")),
            "epochs": Search(5, 40, log=True),
        }

    category = "bound"
    train: Examples | None = None
    dev: Examples | None = None

    def expand(self, learner: Learner) -> None:
        learner.model = self.build_model(learner)

    def after_train_dataset_adaptation(self, learner: Learner, **_: Any) -> None:
        learner.train_data = self.train = Examples.cat([self.train, learner.train_data])
        learner.dev_data = self.dev = Examples.cat([self.dev, learner.dev_data])
