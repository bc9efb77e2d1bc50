"""A separate model for each task, each trained from the pretrained encoder."""

from torch import Tensor, nn

from clnlu_bench import Footprint, Learner, Model, Tokens, footprint

from .finetune import FineTune


class Separate(Model):
    """The newest task's model, with those of the earlier tasks if they are held."""

    def __init__(self, newest: Model, earlier: nn.ModuleList) -> None:
        super().__init__(newest.encoder, newest.head)
        self.earlier = earlier


class Single(FineTune):
    """Finished models count towards the size, but are held only if the run keeps its model."""

    works_with = ("tasks",)
    per_task = True
    released = Footprint()

    def build_model(self, learner: Learner) -> Model:
        return Separate(super().build_model(learner), getattr(learner.model, "earlier", nn.ModuleList()))

    def expand(self, learner: Learner) -> None:
        finished = Model(learner.model.encoder, learner.model.head).requires_grad_(False)
        model = self.build_model(learner)
        if learner.setup.keep_model:
            model.get_submodule("earlier").add_module(str(learner.steps_done - 1), finished)
        else:
            self.released += footprint(finished)
        learner.model = model

    def label_scores(self, model: Model, x: Tokens, t: Tensor) -> Tensor:
        earlier = dict(model.get_submodule("earlier").named_children())
        return super().label_scores(earlier.get(str(int(t[0])), model), x, t)  # type: ignore[arg-type]
