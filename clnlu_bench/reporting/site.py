"""Renders pages as the text files of a report: HTML, Markdown, LaTeX and CSV."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape

from clnlu_bench.boards.search import BoardSearch
from clnlu_bench.problems.problem import metrics
from clnlu_bench.reporting import advice, formats, tables
from clnlu_bench.reporting.canvas import styles
from clnlu_bench.reporting.entry import describe
from clnlu_bench.reporting.escaping import markdown_text, printable
from clnlu_bench.reporting.pages import BoardPage
from clnlu_bench.reporting.reproduction import reproductions
from clnlu_bench.reporting.table import Table

TEMPLATES = Path(__file__).with_name("templates")


def site_files(pages: Sequence[BoardPage]) -> dict[str, str]:
    """The text of each file, by its path within the report."""
    comparisons = [section.comparison for page in pages for section in page.sections]
    searches = {page.name: BoardSearch.beside(page.board.folder) for page in pages if page.board}
    papers, overview = reproductions(comparisons, searches), advice.overview(comparisons)
    environment = _environment(pages=pages, papers=papers)
    files = {name: (TEMPLATES / name).read_text(encoding="utf-8") for name in ("site.css", "site.js")}

    def add(folder: str, template: str, shown: Sequence[tuple[str, Table]], **values: Any) -> None:
        """A page as HTML and Markdown, and its tables, each given with the subject for its caption."""
        for name, suffix in (("index.html", "html"), ("README.md", "md")):
            page = environment.get_template(f"{template}.{suffix}")
            files[folder + name] = page.render(root="../" * folder.count("/"), here=folder, **values)
        for subject, table in shown:
            files[f"{folder}tables/{table.name}.tex"] = formats.latex(table, subject, tables.LEGEND) + "\n"
            files[f"{folder}tables/{table.name}.csv"] = formats.comma_separated(table)

    add("", "overview", [("clnlu-bench", overview)], overview=overview)
    if papers:
        add("reproduction/", "reproduction", [("Reproduction", t) for each in papers for t in each.tables])
    for page in pages:
        shown = [(each.comparison.title, table) for each in page.all_sections for table in each.tables]
        add(f"{page.folder}/", "board", shown + [(page.name, table) for table in page.gaps], page=page)
    return files


def _environment(**values: Any) -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "markdown": formats.markdown,
        "text": markdown_text,
        "printable": printable,
        "hardware": describe,
        "setting": lambda value: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False),
    }
    helpers = {"picks": advice.picks, "anchor": tables.anchor, "styles": styles}
    environment.globals |= values | helpers | {"metrics": metrics(), "legend": tables.LEGEND}
    return environment
