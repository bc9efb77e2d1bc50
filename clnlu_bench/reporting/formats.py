"""A table as Markdown, LaTeX or CSV. templates/parts.html makes the HTML."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence

from clnlu_bench.reporting.escaping import latex_text, markdown_text, spreadsheet_value
from clnlu_bench.reporting.table import MISSING, Table, Value
from clnlu_bench.streams.splits import grouped

LATEX_LINES = 24


def markdown(table: Table, *, bold: bool = True) -> str:
    """The columns line up, so the text reads as well as the rendered table."""

    def shown(cell: Value) -> str:
        text = markdown_text(cell.text)
        return (
            (f"**{text}**" if bold and cell.best else text)
            + cell.detail
            + " (yours)" * (cell.is_own and "own run" not in text)
        )

    numeric = table.numeric
    lines = [[markdown_text(column) for column in table.columns]]
    for title, rows in table.groups.items():
        if table.shows_groups:
            lines.append([f"*{markdown_text(title.strip())}*"] + [""] * (len(numeric) - 1))
        lines += [[shown(cell) for cell in row] for row in rows]
    # One long text may stick out, rather than push every other line past the terminal's edge.
    widths = [max([4, *(len(text) for text in column if len(text) <= 40)]) for column in zip(*lines, strict=True)]
    layout = list(zip(widths, numeric, strict=True))
    lines.insert(1, ["-" * (width - 1) + (":" if right else "-") for width, right in layout])
    padded = (
        [text.rjust(width) if right else text.ljust(width) for text, (width, right) in zip(line, layout, strict=True)]
        for line in lines
    )
    body = "\n".join(f"| {' | '.join(line)} |" for line in padded)
    return "\n\n".join(filter(None, [f"### {markdown_text(table.title)}", body, markdown_text(table.note)]))


def latex(table: Table, subject: str, legend: str) -> str:
    """Floats of at most a page, which need booktabs and graphicx. One shrinks only if it is wider than the text."""
    lines = [(title, row) for title, rows in table.groups.items() for row in rows]
    floats = []
    for start in range(0, len(lines) or 1, LATEX_LINES):
        groups = grouped(lines[start : start + LATEX_LINES], lambda line: line[0])
        caption = f"{subject}: {table.title}" + (", continued." if start else f". {legend} {table.note}")
        floats.append(_float(table, {title: [row for _, row in part] for title, part in groups.items()}, caption))
    return "\n".join(floats)


def _float(table: Table, groups: Mapping[str, Sequence[Sequence[Value]]], caption: str) -> str:

    def shown(cell: Value) -> str:
        text = latex_text(cell.text)
        detail = rf"{{\scriptsize{latex_text(cell.detail).replace(' ', '~')}}}" if cell.detail else ""
        return (rf"\textbf{{{text}}}" if cell.best else text) + detail

    lines = [r"\toprule", " & ".join(map(latex_text, table.columns)) + r" \\"]
    for title, rows in groups.items():
        lines.append(r"\midrule")
        if table.shows_groups:
            lines.append(rf"\multicolumn{{{len(table.columns)}}}{{l}}{{\emph{{{latex_text(title)}}}}} \\")
        lines += [" & ".join(map(shown, row)) + r" \\" for row in rows]
    return "\n".join(
        [
            r"\begin{table}[htbp]\centering",
            rf"\caption{{{latex_text(caption.strip())}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join('r' if right else 'l' for right in table.numeric)}}}",
            *lines,
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
    )


def comma_separated(table: Table) -> str:
    """Beside an estimate stand half its 95% interval and its number of seeds, and beside a test its seeds."""
    columns = [[each[place] for each in table.rows] for place in range(len(table.columns))]
    suffixes = [
        ["", " ±95%", " seeds"] if any(c.estimate for c in cells) else ["", " seeds"][: 1 + any(c.seeds for c in cells)]
        for cells in columns
    ]

    def fields(cell: Value, count: int) -> Sequence[object]:
        if cell.estimate:
            return [None if number is None else round(number, 4) + 0 for number in cell.estimate]
        if cell.value is None:
            return ["" if cell.text == MISSING else cell.text, None, None][:count]
        # A small p keeps its digits.
        number = float(f"{cell.value:.3g}") if 0 < cell.value < 0.01 else round(cell.value, 4) + 0
        return [number, cell.seeds, None][:count]

    lines: list[Sequence[object]] = [
        ["Group", *(column + each for column, own in zip(table.columns, suffixes, strict=True) for each in own)]
    ]
    for title, rows in table.groups.items():
        for row in rows:
            lines.append([title, *(f for cell, own in zip(row, suffixes, strict=True) for f in fields(cell, len(own)))])
    return csv_text(lines)


def csv_text(lines: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(spreadsheet_value, line) for line in lines)
    return text.getvalue()
