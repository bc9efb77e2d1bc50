"""A table as Markdown, LaTeX or CSV. templates/parts.html makes the HTML."""

import csv
import io
from collections.abc import Iterable, Sequence

from clnlu_bench.reporting.escaping import latex_text, markdown_text, spreadsheet_value
from clnlu_bench.reporting.table import MISSING, Table, Value


def markdown(table: Table, *, bold: bool = True) -> str:
    """The columns line up, so the text reads as well as the rendered table."""

    def shown(cell: Value) -> str:
        text = markdown_text(cell.text)
        return (f"**{text}**" if bold and cell.best else text) + cell.detail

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
    """A float that needs booktabs and graphicx. It shrinks only if it is wider than the text."""

    def shown(cell: Value) -> str:
        text = latex_text(cell.text)
        detail = rf"{{\scriptsize{latex_text(cell.detail).replace(' ', '~')}}}" if cell.detail else ""
        return (rf"\textbf{{{text}}}" if cell.best else text) + detail

    lines = [r"\toprule", " & ".join(map(latex_text, table.columns)) + r" \\"]
    for title, rows in table.groups.items():
        lines.append(r"\midrule")
        if table.shows_groups:
            lines.append(rf"\multicolumn{{{len(table.columns)}}}{{l}}{{\emph{{{latex_text(title)}}}}} \\")
        lines += [" & ".join(map(shown, row)) + r" \\" for row in rows]
    return "\n".join(
        [
            r"\begin{table}[htbp]\centering",
            rf"\caption{{{latex_text(f'{subject}: {table.title}. {legend} {table.note}'.strip())}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join('r' if right else 'l' for right in table.numeric)}}}",
            *lines,
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
    )


def comma_separated(table: Table) -> str:
    """A column of estimates becomes three: the mean, half its 95% interval, and the number of seeds."""
    estimated = [any(cell.estimate for cell in column) for column in zip(*table.rows, strict=True)]

    def fields(cell: Value, wide: bool) -> Sequence[object]:
        if cell.estimate:
            return [None if number is None else round(number, 4) + 0 for number in cell.estimate]
        plain = "" if cell.text == MISSING else cell.text
        return [plain if cell.value is None else round(cell.value, 4) + 0, *["", ""] * wide]

    lines: list[list[object]] = [["Group"]]
    for column, wide in zip(table.columns, estimated, strict=False):
        lines[0] += [column, f"{column} ±95%", f"{column} seeds"] if wide else [column]
    for title, rows in table.groups.items():
        for row in rows:
            lines.append([title, *(each for pair in zip(row, estimated, strict=True) for each in fields(*pair))])
    return csv_text(lines)


def csv_text(lines: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(spreadsheet_value, line) for line in lines)
    return text.getvalue()
