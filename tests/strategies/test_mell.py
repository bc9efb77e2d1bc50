import math

import pytest
import torch
from cells import experiment_of, records_of

from clnlu_bench import ClnluError, ContinualModel, Utterance
from clnlu_bench.boards.board import Row
from clnlu_bench.strategies.mell import GlobalMemory, MemoryHeads, fuse


def centroids(**values):
    return {int(name[1]): torch.tensor([float(value)]) for name, value in values.items()}


def held(memory):
    return dict(zip(memory.labels.tolist(), memory.vectors[:, 0].tolist(), strict=True))


def test_the_four_tasks_of_the_slides():
    """N = 2 and K = 4. T1 = {1, 2}, T2 = {1, 3, 4}, T3 = {2, 3}, T4 = {1, 3, 5}."""
    heads = MemoryHeads(1)
    memory = heads.global_memory
    heads.grow(torch.tensor([1, 2, 1, 3, 4]), torch.tensor([0, 0, 1, 1, 1]))
    memory.initialise({0: centroids(y1=10, y2=20), 1: centroids(y1=14, y3=30, y4=40)})
    heads.freeze_local_memories(torch.tensor([0, 1]))
    assert held(memory) == {1: 12, 2: 20, 3: 30, 4: 40}

    heads.grow(torch.tensor([2, 3]), torch.tensor([2, 2]))
    assert memory.write(centroids(y2=24, y3=38), task=2, gamma=0.25, capacity=4) == 0
    heads.freeze_local_memories(torch.tensor([2]))
    assert held(memory) == {1: 12, 2: 21, 3: 32, 4: 40}

    heads.grow(torch.tensor([1, 3, 5]), torch.tensor([3, 3, 3]))
    assert memory.write(centroids(y5=50, y1=16, y3=36), task=3, gamma=0.25, capacity=4) == 1
    heads.freeze_local_memories(torch.tensor([3]))
    assert held(memory) == {1: 13, 2: 21, 3: 33, 5: 50}
    assert heads.local_memory[:, 0].tolist() == [12, 20, 12, 30, 40, 21, 32, 13, 33, 50]


def test_a_task_with_more_labels_than_k_is_refused():
    with pytest.raises(ClnluError, match="3 labels, more than the K = 2"):
        GlobalMemory(1).write(centroids(y1=1, y2=2, y3=3), task=0, gamma=0.5, capacity=2)


def test_by_default_the_memory_makes_room_for_a_task_with_more_labels_than_the_base():
    model = ContinualModel.new(
        "tasks", "mell", {"encoder": {"name": "textcnn", "vectors": "random"}, "train.epochs": 1}
    )
    for task, labels in {"small": "ab", "large": "cdefg", "later": "hi"}.items():
        model.learn({task: [Utterance(f"say {label}", label) for label in labels]})
    assert len(model.learner.model.head.global_memory.labels) == 5


def test_fusion_by_hand():
    # The scores are ln 3 and 0, so the weights are 3/4 and 1/4. The third label is not the task's.
    memory = torch.tensor([[[math.log(3), 4], [0, 8], [9, 9]]])
    fused = fuse(torch.tensor([[1.0, 0]]), memory, torch.tensor([[True, True, False]]))
    torch.testing.assert_close(fused, torch.tensor([[1 + 0.75 * math.log(3), 5]]))


def test_it_grows_by_2d_plus_1_numbers_a_task_label(tmp_path, tiny_bert):
    (record,) = records_of(tmp_path, "mell", scenario="demo-intents", settings={"encoder.name": tiny_bert})
    growth = [
        after.parameters - before.parameters for before, after in zip(record.steps, record.steps[1:], strict=False)
    ]
    assert growth == [(2 * 48 + 1) * labels for labels in (3, 3, 3, 3, 4)]
    assert record.steps[-1].extras["evictions"] >= 6  # as many as there are labels that the base lacks


def test_rates_and_memories(tmp_path):
    experiment = experiment_of(
        tmp_path, Row(strategy="mell", settings={"gamma": 0, "lru": False}), scenario="demo-intents"
    )
    experiment.advance()
    model = experiment.model.learner.model
    before = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    experiment.advance()

    def moved(name):
        return (model.state_dict()[name][: len(before[name])] - before[name]).abs().max()

    assert 0 < moved("encoder.filters.0.weight") < 1e-5
    assert 1e-4 < moved("head.global_memory.vectors") < 1e-2  # with γ = 0, by back-propagation alone
    assert moved("head.local_memory") == moved("head.table.weight") == 0

    x, t = model.encoder.tokenize(["add my alarm"]), torch.tensor([0])
    logits = model(x, t)
    model.head.global_memory.vectors.data.zero_()
    assert model(x, t).equal(logits)  # inference reads the local memory


def test_without_its_slow_learner_it_forgets_nothing(tmp_path):
    (record,) = records_of(tmp_path, Row(strategy="mell", settings={"slow_lr": 0}), scenario="demo-intents")
    assert all(each.labels_when_learned == each.labels_at_end for each in record.slices)
