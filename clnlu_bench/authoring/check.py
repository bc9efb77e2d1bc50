"""Checks a strategy on tiny synthetic streams."""

from dataclasses import dataclass
from pathlib import Path

from clnlu_bench.boards.source_code import StrategySource
from clnlu_bench.running.machine import Share


@dataclass(frozen=True)
class Finding:
    """`problem` says what is wrong and how to mend it. It is None if the check passed, perhaps with a `note`."""

    kind: str
    check: str
    problem: str | None
    note: str = ""


def check(strategy: str | Path) -> list[Finding]:
    """Try a strategy's file, or a registered strategy, on each problem that it says it works with."""
    from clnlu_bench.running.pool import Pool

    source = StrategySource.find(str(strategy), Path())
    with Pool(Share(jobs=1, threads=1)) as pool:
        findings: list[Finding] = pool.ask("clnlu_bench.authoring.examination:examine", source)
    return findings
