"""Fine-tuning: train everything on each new experience, and do nothing against forgetting."""

from typing import Annotated, ClassVar

from pydantic import Field

from clnlu_bench import Groups, Learner, Search, Strategy


class FineTune(Strategy):
    class Settings(Strategy.Settings):
        lr_scale: Annotated[float, Search(0.03, 3, log=True)] = Field(1, gt=0)
        train_search: ClassVar[dict[str, Search]] = {"epochs": Search(3, 40, log=True)}

    settings: Settings

    def parameter_groups(self, learner: Learner) -> Groups:
        groups = super().parameter_groups(learner)
        return [group | {"lr": group["lr"] * self.settings.lr_scale} for group in groups]
