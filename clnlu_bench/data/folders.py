"""Picks the files of a folder that hold utterances, and the split that their names give them."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from clnlu_bench.data.columns import split_in
from clnlu_bench.data.readers.dialogflow import phrase_files
from clnlu_bench.data.readers.seq_folder import SEQ_FILES


class Member(NamedTuple):
    """A file, or a folder of line-aligned files. One that `is_read` may still turn out to hold no utterances."""

    path: Path
    split: str | None = None
    is_read: bool = True


def members(folder: Path, suffixes: Collection[str], split: str | None = None) -> Iterator[Member]:
    # Excel keeps `~$` files beside open workbooks.
    children = [each for each in sorted(folder.iterdir()) if not each.name.startswith((".", "~$", "__"))]
    if (folder / SEQ_FILES["text"]).is_file():
        yield Member(folder, split)
        yield from (Member(each, is_read=False) for each in children if each.is_dir() or each.suffix in suffixes)
    elif phrases := phrase_files(folder):
        yield from (Member(each, split) for each in phrases)
        yield from (Member(each, is_read=False) for each in children if not _is_of_agent(each, phrases))
    else:
        # A Rasa project's other folders hold copies of its data, and its models' mistakes.
        is_rasa = (folder / "data").is_dir() and any((folder / name).is_file() for name in ("domain.yml", "config.yml"))
        for child in children:
            if (is_rasa and child.name != "data") or not _may_hold_data(child, suffixes):
                yield Member(child, is_read=False)
            elif child.is_dir():
                yield from members(child, suffixes, split_in(child.name) or split)
            else:
                yield Member(child, split_in(child.name) or split)


def _is_of_agent(path: Path, phrases: list[Path]) -> bool:
    described = {each.name.rpartition("_usersays_")[0] for each in phrases}
    return path in phrases or path.name in ("agent.json", "package.json", "intents") or path.stem in described


def _may_hold_data(path: Path, suffixes: Collection[str]) -> bool:
    if path.is_dir():
        return not (path / "board.toml").exists()  # a run's own output
    if path.match("cache-*.arrow"):  # Hugging Face's copies of the rows beside them
        return False
    return path.suffix.lower() in suffixes or (path.suffix.lower() == ".txt" and bool(split_in(path.name)))
