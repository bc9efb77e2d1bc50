"""The upper bound: keep all data, and train from scratch on it at each step."""

from typing import Annotated, Any, ClassVar

from pydantic import Field

from clnlu_bench import Examples, Learner, Model, Search, Strategy, build_head


class Joint(Strategy):
    class Settings(Strategy.Settings):
        depths: Annotated[int, Search(1, 3, problems=("tasks", "classes", "frames"))] = Field(1, ge=1)
        train_search: ClassVar[dict[str, Search]] = {
            "lr": Search(0.2, 5, log=True, relative=True),
            "head_lr": Search(1e-4, 1e-1, log=True, problems=("tasks", "classes")),
            "epochs": Search(5, 40, log=True),
        }

    settings: Settings
    category = "bound"
    train: Examples | None = None
    dev: Examples | None = None

    def build_model(self, learner: Learner) -> Model:
        model = super().build_model(learner)
        if self.settings.depths > 1:
            model.encoder.read_depths(self.settings.depths)
            model.head = build_head(learner.setup.kind, model.encoder.size)
        return model

    def expand(self, learner: Learner) -> None:
        learner.model = self.build_model(learner)

    def after_train_dataset_adaptation(self, learner: Learner, **_: Any) -> None:
        learner.train_data = self.train = Examples.cat([self.train, learner.train_data])
        learner.dev_data = self.dev = Examples.cat([self.dev, learner.dev_data])
