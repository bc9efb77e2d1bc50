"""The stated limits on users' data. They lie far above real use, and stop a wrong file early."""

from pathlib import Path

from clnlu_bench.errors import ClnluError

FILE_BYTES = 1_000_000_000
UTTERANCES = 5_000_000
CHARACTERS = 10_000
LABELS = 20_000
EXPERIENCES = 5_000


def over_limit(subject: object, limit: int, what: str, advice: str = "") -> ClnluError:
    return ClnluError(f"{subject} has more than {limit:,} {what}, which is the limit. {advice}".strip())


def check_file_size(path: Path, size: int) -> None:
    if size > FILE_BYTES:
        raise over_limit(path, FILE_BYTES, "bytes", "Use a sample of it.")
