import pytest
import torch
from cells import experiment_of, records_of, strategy_file, tokens
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from torch import nn

from clnlu_bench import Examples
from clnlu_bench.boards.board import Row
from clnlu_bench.strategies.ewc import fisher_diagonal
from clnlu_bench.strategies.kernel_ridge import KernelHead
from clnlu_bench.strategies.slda import Discriminant


def test_what_each_row_stores(tmp_path):
    fixed = Row(strategy="replay", settings={"buffer_size": 350})
    records = records_of(tmp_path, "finetune", "replay", fixed, "joint")
    stored = [[step.stored_examples for step in record.steps] for record in records]
    assert stored == [[0, 0, 0], [21, 29, 37], [300, 350, 350], [330, 480, 630]]


def test_single_counts_the_models_that_it_does_not_hold(tmp_path, tiny_bert):
    options = {"scenario": "demo-intents", "settings": {"encoder.name": tiny_bert}}
    single, shared = records_of(tmp_path / "a", "single", "finetune", **options)
    (kept,) = records_of(tmp_path / "b", "single", keep_model=True, **options)
    heads = 49 * (4 * 3 + 3 * 4 + 4)
    assert single.steps[-1].parameters - heads == 8 * (shared.steps[-1].parameters - heads)
    assert (kept.steps[-1].parameters, kept.slices) == (single.steps[-1].parameters, single.slices)


@pytest.mark.parametrize("strategy", ["freeze", "lora", "single"])
def test_rows_that_leave_old_tasks_alone_forget_nothing(tmp_path, tiny_bert, strategy):
    (record,) = records_of(tmp_path, strategy, scenario="demo-intents", settings={"encoder.name": tiny_bert})
    assert record.steps[-1].retention == {"forgetting": 0, "bwt": 0}


def test_rehearsal_forgets_less_than_fine_tuning(tmp_path):
    rows = "finetune", Row(strategy="replay", settings={"fraction": 0.5}), "derpp", "er-ace"
    records = records_of(tmp_path, *rows, scenario="demo-classes", settings={"train.epochs": 8})
    plain, *rehearsing = (record.steps[3].retention["forgetting"] for record in records)
    assert max(rehearsing) < plain - 30


@pytest.mark.parametrize("strategy", ["ewc", "lwf"])
def test_a_stronger_penalty_keeps_old_outputs_closer(tmp_path, strategy):
    drifts = []
    for strength in (0, 1000):
        row = Row(strategy=strategy, settings={"strength": strength, "train.epochs": 20, "train.lr": 0.003})
        experiment = experiment_of(tmp_path, row, scenario="demo-intents")
        experiment.advance()
        model = experiment.model.learner.model
        x = model.encoder.tokenize([each.text for each in experiment.experiences[3].test])
        before = model(x, torch.zeros(len(x)).long())[:, :4].softmax(1)
        experiment.advance()
        drifts.append((model(x, torch.zeros(len(x)).long())[:, :4].softmax(1) - before).abs().mean())
    assert drifts[1] < drifts[0] / 2


STOCK_EWC = """
from avalanche.training.plugins import EWCPlugin
from avalanche.training.utils import ParamData
from clnlu_bench import from_dataset
from clnlu_bench.strategies.ewc import fisher_diagonal
class Stock(EWCPlugin):
    def compute_importances(self, model, criterion, optimizer, dataset, device, *_, **__):
        found = fisher_diagonal(model, from_dataset(dataset).sample(200), device)
        return {name: ParamData(name, each.shape, init_tensor=each) for name, each in found.items()}
"""


def test_ewc_trains_as_with_avalanches_own_penalty(tmp_path):
    def weights(strategy):
        experiment = experiment_of(tmp_path, strategy, scenario="demo-classes", settings={"run.precision": "float32"})
        for _ in range(3):
            experiment.advance()
        return experiment.model.learner.model.state_dict()

    body = "def plugins(self): return [Stock(50, mode='online', decay_factor=0.5)]"
    stock = weights(strategy_file(tmp_path, body, preamble=STOCK_EWC))
    torch.testing.assert_close(weights(Row(strategy="ewc", settings={"decay": 0.5})), stock, atol=1e-4, rtol=0)


class Coin(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(2))

    def forward(self, x, t):
        return x.ids * self.weight


def test_the_fisher_information_of_a_fair_coin():
    """The gradient is ±x/2 whichever side falls, so the answer is the mean of x²/4."""
    examples = Examples(tokens(torch.tensor([[2], [4]])), torch.tensor([0, 1]), torch.tensor([0, 0]))
    assert fisher_diagonal(Coin(), examples, torch.device("cpu"))["weight"].tolist() == [2.5, 2.5]


def streamed(head):
    """Feed three classes of 40 points to `head`, one class at a time."""
    torch.manual_seed(0)
    y = torch.arange(3).repeat_interleave(40)
    points = nn.functional.normalize(torch.randn(120, 6) + torch.randn(3, 6)[y])
    for features, labels in zip(points.split(40), y.split(40), strict=True):
        head.grow(labels, labels)
        head.add(head.lift(features), labels)
        head.solve()
    return points, y


def test_streaming_lda_equals_scikit_learns_on_all_data():
    points, y = streamed(head := Discriminant(6, False, shrinkage=1e-9))
    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(points, y).predict_proba(points)
    torch.testing.assert_close(head(points, None).softmax(1), torch.tensor(expected).float(), atol=1e-3, rtol=0)


def test_kernel_ridge_equals_scikit_learns_ridge_and_approximates_its_kernel():
    points, y = streamed(head := KernelHead(6, False, features=900, gamma=0.7, ridge=0.5))
    lifted = head.lift(points)
    expected = Ridge(0.5, fit_intercept=False).fit(lifted, nn.functional.one_hot(y)).predict(lifted)
    torch.testing.assert_close(head(points, None), torch.tensor(expected).float(), atol=1e-3, rtol=0)
    assert (lifted @ lifted.T - torch.tensor(rbf_kernel(points, gamma=0.7))).abs().mean() < 0.04
