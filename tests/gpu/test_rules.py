"""What CUDA refuses and what it waits for. The pretend device must answer as a real one does."""

import pytest
import torch
from torch import nn
from waits import never_waits

from clnlu_bench.models.tokens import sent
from clnlu_bench.training.footprint import digest

HOST = torch.tensor([2, 0, 1])
REFUSED = {
    "sum with the host": lambda x: x + HOST,
    "cat with the host": lambda x: torch.cat([x, HOST]),
    "index the host": lambda x: HOST[x],
    "gather by the host": lambda x: x.gather(0, HOST),
    "numpy": lambda x: x.numpy(),
    "host generator": lambda x: torch.rand(2, device="cuda", generator=torch.Generator()),
}
WAITS = {
    "item": (True, lambda x: int(x[0])),
    "list": (True, lambda x: x.tolist()),
    "mask": (True, lambda x: x[x > 0]),
    "host index": (True, lambda x: x[HOST]),
    "unique": (True, lambda x: x.unique()),
    "equal": (True, lambda x: torch.equal(x, x + 1)),
    "bincount": (True, lambda x: x.bincount()),
    "copy": (True, lambda x: HOST.to("cuda")),
    "literal": (True, lambda x: torch.tensor([1], device="cuda")),
    "sent": (False, lambda x: sent(HOST, x.device)),
    "index": (False, lambda x: x[x]),
    "host scalar": (False, lambda x: x + HOST[0]),
    "where": (False, lambda x: torch.where(x > 0, x, 0)),
    "sort": (False, lambda x: x.sort(stable=True)),
    "fill": (False, lambda x: x.fill_(1)),
    "counted nonzero": (False, lambda x: torch.nonzero_static(x, size=2)),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals(name):
    with pytest.raises((RuntimeError, TypeError), match=r"device|cpu"):
        REFUSED[name](HOST.to("cuda"))


@pytest.mark.parametrize("name", WAITS)
def test_waits(name):
    (waits, work), x = WAITS[name], HOST.to("cuda")
    assert never_waits(lambda: work(x)) != waits


def test_an_lstm_has_no_backward_pass_in_eval_mode():
    states, _ = nn.LSTM(2, 2).to("cuda").eval()(torch.ones(3, 1, 2, device="cuda"))
    with pytest.raises(RuntimeError, match="training mode"):
        states.sum().backward()


def test_a_digest_sees_each_flipped_bit_and_each_swap():
    torch.manual_seed(0)
    values = torch.randint(256, (37,), dtype=torch.uint8)
    changed = [values, values.flip(0), torch.cat([values[8:16], values[:8], values[16:]])]
    for place in range(len(values)):
        changed += [values ^ (torch.arange(len(values)) == place).byte() << bit for bit in (0, 7)]
    digests = [digest([each[:5].to("cuda"), each[5:].to("cuda")]) for each in (*changed, values)]
    assert len(set(digests)) == len(changed) and digests[0] == digests[-1]
