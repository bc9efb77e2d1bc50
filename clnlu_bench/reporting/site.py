"""Renders pages as the text files of a report: HTML, Markdown, LaTeX and CSV."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape

from clnlu_bench import registry
from clnlu_bench.boards.search import BoardSearch
from clnlu_bench.reporting import formats, rows, tables
from clnlu_bench.reporting.advice import Advice, advice, overview
from clnlu_bench.reporting.claims import VERDICTS
from clnlu_bench.reporting.comparison import CATEGORIES, Comparison
from clnlu_bench.reporting.entry import describe
from clnlu_bench.reporting.escaping import markdown_text, printable
from clnlu_bench.reporting.pages import BoardPage
from clnlu_bench.reporting.ranking import core_comparisons, ranking
from clnlu_bench.reporting.reproduction import reproductions
from clnlu_bench.reporting.table import Table

TEMPLATES = Path(__file__).with_name("templates")
FAMILIES = {("slot",): "Slots", ("intent",): "Intents", ("intent", "slot"): "Intents with their slots"}


def site_files(pages: Sequence[BoardPage]) -> dict[str, str]:
    """The text of each file, by its path within the report."""
    comparisons = [section.comparison for page in pages for section in page.sections]
    searches = {page.name: BoardSearch.beside(page.board.folder) for page in pages if page.board}
    papers, core = reproductions(comparisons, searches), ranking(comparisons)
    environment = _environment(pages=pages, papers=papers, menu=_menu(pages))
    files = {name: (TEMPLATES / name).read_text(encoding="utf-8") for name in ("site.css", "site.js")}
    files |= {f"strategies/{each.code}.py.txt": rows.source(each) for each in rows.described()}

    def add(folder: str, template: str, shown: Sequence[tuple[str, Table]], **values: Any) -> None:
        """A page as HTML and Markdown, and its tables, each given with the subject for its caption."""
        for name, suffix in (("index.html", "html"), ("README.md", "md")):
            page = environment.get_template(f"{template}.{suffix}")
            files[folder + name] = page.render(root="../" * folder.count("/"), here=folder, **values)
        for subject, table in shown:
            files[f"{folder}tables/{table.name}.tex"] = formats.latex(table, subject, tables.LEGEND) + "\n"
            files[f"{folder}tables/{table.name}.csv"] = formats.comma_separated(table)

    own = [(each, entry) for each in comparisons for entry in each.ordered if entry.is_own]
    front = [("clnlu-bench", each) for each in (core, overview(comparisons)) if each]
    add("", "overview", front, ranking=core, picks=_picks(comparisons), own=own)
    add("strategies/", "strategies", [], described=rows.described())
    if papers:
        add("reproduction/", "reproduction", [("Reproduction", t) for each in papers for t in each.tables])
    for page in pages:
        shown = [(each.comparison.title, table) for each in page.all_sections for table in each.tables]
        add(f"{page.folder}/", "board", shown + [(page.name, table) for table in page.gaps], page=page)
    return files


def _picks(comparisons: Sequence[Comparison]) -> dict[str, list[Advice]]:
    """By what is predicted: the advice of the core boards, and of any on which the reader has rows."""
    core = core_comparisons(comparisons)
    others = [each for each in comparisons if each not in core and not all(e.published for e in each.entries)]
    picks: dict[str, list[Advice]] = {title: [] for title in FAMILIES.values() if core}
    for each in filter(None, map(advice, [*core, *others])):
        picks.setdefault(FAMILIES[tuple(sorted(each.comparison.record.problem.targets))], []).append(each)
    return picks


def _menu(pages: Sequence[BoardPage]) -> dict[str, list[BoardPage]]:
    by_name, suites = {page.name: page for page in pages}, registry.suites()
    groups = {"Core boards": suites["core"], "The papers' boards": suites["papers"], "Other boards": [*by_name]}
    menu = {title: [by_name.pop(name) for name in names if name in by_name] for title, names in groups.items()}
    return {title: found for title, found in menu.items() if found}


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
    helpers = {"advice": advice, "anchor": tables.anchor, "board_folder": tables.board_folder, "about": rows.about}
    words = {"legend": tables.LEGEND, "categories": CATEGORIES, "verdicts": VERDICTS, "ours": registry.about()["ours"]}
    environment.globals |= values | helpers | words
    return environment
