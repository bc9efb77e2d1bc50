"""What the commands share: the streams they print to."""

import io
import logging
import sys

from rich.console import Console

# Users' text must stay text, so nothing in it is read as markup.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def prepare_streams() -> None:
    """Any label can be printed in any locale, and a notice is shown once, however often its data is read."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8" if stream.encoding == "ascii" else None, errors="backslashreplace")
    shown: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        was_shown = record.getMessage() in shown
        shown.add(record.getMessage())
        return not was_shown

    handler, log = logging.StreamHandler(), logging.getLogger("clnlu_bench")
    handler.addFilter(is_new)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
