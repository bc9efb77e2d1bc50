import pytest
import torch
from cells import records_of
from torch.nn import functional

from clnlu_bench import IMPOSSIBLE, ContinualModel, Utterance
from clnlu_bench.boards.board import Row
from clnlu_bench.strategies.joint_shared import SharedHead


def test_what_one_task_teaches_about_a_label_serves_another_task_within_its_own_labels():
    head = SharedHead(4)
    head.grow(y=torch.tensor([0, 1, 1, 2, 3]), t=torch.tensor([0, 0, 1, 1, 1]))
    features = torch.eye(4)
    functional.cross_entropy(head(features[:2], torch.tensor([0, 0])), torch.tensor([0, 1])).backward()
    torch.optim.SGD(head.parameters(), lr=1).step()
    # Both labels had probability 1/2, so over two examples their rows have moved by 1/4.
    logits = head(features[[1, 1]], torch.tensor([0, 1]))
    assert logits.tolist() == [[-0.25, 0.25, IMPOSSIBLE, IMPOSSIBLE], [IMPOSSIBLE, 0.25, 0, 0]]


def test_it_learns_every_task_whether_trained_at_once_or_at_each_step(tmp_path):
    rows = (Row(strategy="joint-shared", settings={"train.at_once": at_once}) for at_once in (True, False))
    for record in records_of(tmp_path, *rows, scenario="demo-intents", settings={"train.epochs": 4}):
        assert record.category == "bound"
        assert record.steps[-1].scores["accuracy"] > 80


@pytest.mark.parametrize("bound", ["joint", "joint-shared"])
def test_a_bound_may_read_several_depths(tiny_bert, bound):
    model = ContinualModel.new("tasks", bound, {"encoder.name": tiny_bert, "depths": 2, "train.lr": 3e-3})
    texts = ["play some jazz", "book a table"]
    for task in ("first", "second"):
        model.learn({task: [Utterance(text, text) for text in texts]})
    encoder = model.learner.model.encoder
    assert encoder(model.tokenize(texts)).shape[1] == 2 * encoder.network.config.hidden_size
    assert model.predict(texts, "first") == texts
