"""After the base stage, train only the output layer."""

from typing import Annotated

from pydantic import Field

from clnlu_bench import Groups, Learner, Search, Strategy


class Freeze(Strategy):
    class Settings(Strategy.Settings):
        lr: Annotated[float, Search(1e-4, 1e-1, log=True)] = Field(1e-3, gt=0)

    settings: Settings

    def expand(self, learner: Learner) -> None:
        learner.model.encoder.requires_grad_(False)

    def parameter_groups(self, learner: Learner) -> Groups:
        return learner.groups(self.settings.lr)
