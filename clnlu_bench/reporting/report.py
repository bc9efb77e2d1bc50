"""`clnlu report`: from folders of records to a folder of tables, figures and web pages."""

import multiprocessing
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import loky

from clnlu_bench import registry
from clnlu_bench.boards.board import Board
from clnlu_bench.errors import ClnluError, unknown
from clnlu_bench.records.sources import cells_in, folders_of
from clnlu_bench.reporting.canvas import Plot
from clnlu_bench.reporting.pages import BoardPage, board_page
from clnlu_bench.reporting.site import site_files
from clnlu_bench.streams.splits import grouped

# Lists what a report wrote, so that the next one replaces or removes those files and no others.
MANIFEST = "files.txt"
FIGURE_FORMATS = ("svg", "pdf", "png")
PLOTS_WORTH_A_PROCESS = 10


def report(
    sources: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    figure_formats: Sequence[str] = (),
    check: bool = False,
) -> Path:
    """Render the records of all sources together, and return the site's first page.

    Figures are SVG and PDF, and also whatever `figure_formats` names. With `check`, nothing is written, and it is an
    error if `out` differs from what would be. Figures are only looked for: their bytes vary with matplotlib.
    """
    for name in figure_formats:
        if name not in FIGURE_FORMATS:
            raise unknown("figure format", name, FIGURE_FORMATS)
    out, pages = Path(out), _pages([sources] if isinstance(sources, str | Path) else list(sources))
    plots = {
        plot: [
            f"{page.folder}/figures/{plot.name}.{suffix}" for suffix in dict.fromkeys(["svg", "pdf", *figure_formats])
        ]
        for page in pages
        for section in page.all_sections
        for plot in section.plots
    }
    texts, drawn = site_files(pages), [name for names in plots.values() for name in names]
    texts = {MANIFEST: "".join(f"{name}\n" for name in sorted([*texts, *drawn]))} | texts
    if check:
        _check(out, texts, drawn)
    else:
        _make_room(out, [*texts, *drawn])
        for name, text in texts.items():
            (out / name).write_bytes(text.encode())
        _save_all([(plot, [out / name for name in names]) for plot, names in plots.items()])
    return out / "index.html"


def _save_all(plots: Sequence[tuple[Plot, Sequence[Path]]]) -> None:
    """Forked copies of this process share the work, since they have the records without a transfer."""
    count = min(loky.cpu_count(), len(plots) // PLOTS_WORTH_A_PROCESS) if sys.platform == "linux" else 1

    def save(start: int) -> None:
        for plot, paths in plots[start :: max(1, count)]:
            plot.save(paths)

    helpers = {at: multiprocessing.get_context("fork").Process(target=save, args=[at]) for at in range(1, count)}
    for helper in helpers.values():
        helper.start()
    save(0)
    for start, helper in helpers.items():
        helper.join()
        if helper.exitcode:  # here its error can be raised
            save(start)


def _pages(sources: list[str | Path]) -> list[BoardPage]:
    folders = list({each.root.resolve(): each for source in sources for each in folders_of(source)}.values())
    cells = cells_in(folders)
    records, published = (grouped(each, lambda record: record.board) for each in (cells.records, cells.published))
    failures = grouped(cells.failures, lambda failure: failure.board)
    if not (names := records.keys() | published.keys() | failures.keys()):
        raise ClnluError(f"There are no records in {', '.join(map(str, sources))}.")
    curves = {each.key: found for each in cells.records for folder in folders if (found := folder.curves(each))}
    files = (folder.root / "board.toml" for folder in folders)
    given = {board.name: board for board in map(Board.load, filter(Path.is_file, files))}
    built_in = {name: Board.load(name) for name in (names - given.keys()) & registry.boards().keys()}
    return [
        board_page(
            name,
            records.get(name, []),
            failures.get(name, []),
            (built_in | given).get(name),
            whole=name in given,
            published=published.get(name, []),
            curves=curves,
        )
        for name in sorted(names | {name for name, board in given.items() if board.notes})
    ]


def _make_room(out: Path, names: Sequence[str]) -> None:
    """Remove the earlier report, and refuse to overwrite anything else."""
    manifest, inside = out / MANIFEST, out.resolve()
    listed = manifest.read_text(encoding="utf-8", errors="replace").splitlines() if manifest.is_file() else []
    earlier = {*listed, MANIFEST} if {"index.html", "site.css"} <= {*listed} else set()
    if foreign := [name for name in names if name not in earlier and (out / name).exists()]:
        raise ClnluError(f"{out / foreign[0]} is no part of an earlier report. Move it, or choose another --out.")
    for path in (out / name for name in earlier):
        if path.is_file() and path.resolve().is_relative_to(inside):
            path.unlink()
    for folder in {(out / name).parent for name in names}:
        folder.mkdir(parents=True, exist_ok=True)


def _check(out: Path, texts: Mapping[str, str], drawn: Sequence[str]) -> None:
    stale = [name for name in [*texts, *drawn] if not (out / name).is_file()]
    stale += [name for name in texts if name not in stale and (out / name).read_text("utf-8", "replace") != texts[name]]
    if stale:
        raise ClnluError(
            f"{out} does not match the records ({len(stale)} files, such as {', '.join(stale[:3])}). "
            "Render it again without --check."
        )
