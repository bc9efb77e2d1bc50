"""What the commands share: the streams they print to."""

from rich.console import Console

# Users' text must stay text, so nothing in it is read as markup.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)
