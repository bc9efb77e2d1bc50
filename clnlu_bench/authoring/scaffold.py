"""Writes a new strategy's file."""

import re
from pathlib import Path
from string import Template

from clnlu_bench.errors import ClnluError
from clnlu_bench.files import write_text

TEMPLATE = Path(__file__).parent / "templates" / "strategy.py.txt"


def new(name: str, out: str | Path = ".") -> Path:
    """Write a working strategy to `out/NAME.py`, and return its path."""
    name = name.removesuffix(".py")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,39}", name):
        raise ClnluError(f"{name!r} cannot name a strategy: use a letter, then up to 39 letters, digits, - or _.")
    path = Path(out) / f"{name}.py"
    if path.exists():
        raise ClnluError(f"{path} exists already. Choose another name, or delete it.")
    class_name = "".join(part.capitalize() for part in re.split(r"[-_]", name)) + "Strategy"
    write_text(path, Template(TEMPLATE.read_text(encoding="utf-8")).substitute(name=name, class_name=class_name))
    return path
