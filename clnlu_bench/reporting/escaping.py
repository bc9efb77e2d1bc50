"""Names come from strangers' records. These keep them plain text in each format; Jinja2 does so for HTML."""

import re
from typing import TypeVar

Value = TypeVar("Value")

# Only what could start markup is escaped, so that `slot_f1` and `mell[gamma=0.1]` read well in a terminal.
MARKDOWN = re.compile(r"[\\`*|$]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(:\[]|~|^#|#$")
LATEX = {char: "\\" + char for char in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "`": r"\textasciigrave{}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "†": r"$\dagger$",
    "–": "--",
    "·": r"$\cdot$",
    "γ": r"$\gamma$",
}


def printable(text: str) -> str:
    """One line, free of terminal escapes and of marks that turn the direction of writing."""
    return text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text)


def markdown_text(text: str) -> str:
    escaped = MARKDOWN.sub(r"\\\g<0>", printable(text))
    return re.sub(r"<(?![ \d])", "&lt;", re.sub(r"&(?=#?\w+;)", "&amp;", escaped))


def latex_text(text: str) -> str:
    """Letters that pdflatex cannot set appear as their code points."""
    return "".join(
        LATEX.get(char) or (char if char.isascii() or "À" <= char <= "ÿ" else f"(U+{ord(char):04X})")
        for char in printable(text)
    )


def spreadsheet_value(value: Value) -> Value | str:
    """A spreadsheet would run text that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
