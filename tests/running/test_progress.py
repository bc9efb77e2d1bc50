import re
from types import SimpleNamespace

from clnlu_bench.running import progress


def test_the_time_left_counts_down_between_epochs(monkeypatch, capsys):
    now = 0
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: now))
    ten_epochs_of_two_minutes = SimpleNamespace(progress=lambda: (0, now // 120 / 10))
    with progress.RunProgress([ten_epochs_of_two_minutes], quiet=False) as shown:
        while now < 300:
            now += 60
            shown.tick([ten_epochs_of_two_minutes])
    assert re.findall(r"about (\S+) left", capsys.readouterr().err) == ["0:18:00", "0:17:00", "0:16:00", "0:15:00"]
