"""`inspect`, and the options with which it and `run` read a user's files."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import clnlu_bench
from clnlu_bench.cli.output import out as console

commands = typer.Typer()
_MOST_LABELS, _MOST_PROBLEMS = 30, 10


def data_option(description: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=description, metavar=metavar, rich_help_panel="Your own data")


Test = Annotated[Path | None, data_option("A file or folder of test utterances.")]
Learn = Annotated[
    Literal["slots", "intents", "frames"] | None,
    data_option("For data with both: either, or both at once. Default: slots."),
]
Encoding = Annotated[str | None, data_option("As in utf-8 or cp1252. Default: detected.")]
TextColumn = Annotated[str | None, data_option("The column of the utterances.")]
IntentColumn = Annotated[str | None, data_option("The column of the intents.")]
SlotsColumn = Annotated[str | None, data_option("The column of the tags or spans.")]
Header = Annotated[str | None, data_option("Column names for a table without them, as in text,intent.")]
Sheet = Annotated[str | None, data_option("The sheet of a workbook.")]

Data = Annotated[Path | None, data_option("A file or folder of utterances, in place of BOARD.")]
StreamBy = Annotated[str | None, data_option("What cuts it into experiences.", metavar="COLUMN|classes")]
Base = Annotated[int | None, data_option("Experiences learned together first. Default: 1.")]
TaskKnown = Annotated[
    bool | None,
    data_option("At test time. Default: known for a `task` column.", "--task-known/--task-unknown"),
]
Steps = Annotated[int | None, data_option("Experiences in a stream by classes. Default: up to 10.")]
Period = Annotated[Literal["day", "week", "month", "quarter", "year"] | None, data_option("For dates. Default: month.")]
DateFormat = Annotated[str | None, data_option("As in %d/%m/%Y. Default: detected.")]
Order = Annotated[str | None, data_option("The experiences from first to last, as in 11,12,1,2.")]
Rename = Annotated[list[str] | None, data_option("Rename a label, or merge it into another.", metavar="OLD=NEW")]
Retire = Annotated[list[str] | None, data_option("Remove an intent or a slot type.", metavar="LABEL")]
SplitSeed = Annotated[int | None, data_option("Draws the test and dev data that you do not give.")]
SkipUnusable = Annotated[
    bool | None, data_option("Leave out the rows that `inspect` calls unusable.", "--skip-unusable")
]


def given_options(context: typer.Context, model: "type[clnlu_bench.Settings]") -> dict[str, Any]:
    """Those of a command's options that were given and are fields of `model`."""
    return {
        key: value for key, value in context.params.items() if key in model.model_fields and value not in (None, (), [])
    }


def own_board(context: typer.Context, board: str | None, out: Path | None, **choices: Any) -> Path | None:
    """For `run --data`, write the board, with the user's `choices` in it. For `run BOARD`, nothing."""
    options = given_options(context, clnlu_bench.OwnDataSettings)
    if board and not options:
        return None
    if board or not options.keys() >= {"data", "stream_by"} or context.params["scenario"]:
        raise typer.BadParameter(
            "Give a BOARD, or else --data FILE with --stream-by COLUMN. The options under 'Your own data' go "
            "with --data only, and --scenario with a BOARD only."
        )
    return clnlu_bench.write_own_board(out=out, **options, **choices)


@commands.command()
def inspect(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A file or folder of labelled utterances.")],
    output_format: Annotated[
        Literal["table", "json"], typer.Option("--format", help="JSON lists more problems.")
    ] = "table",
    test: Test = None,
    learn: Learn = None,
    encoding: Encoding = None,
    text_column: TextColumn = None,
    intent_column: IntentColumn = None,
    slots_column: SlotsColumn = None,
    header: Header = None,
    sheet: Sheet = None,
) -> None:
    """Count the utterances and labels in a file, and list the problems that would bend results."""
    summary = clnlu_bench.inspect(file, test=test, **given_options(context, clnlu_bench.ReadOptions))
    if output_format == "json":
        typer.echo(json.dumps(summary, indent=2))
    else:
        console.print("\n".join(_lines(summary)), soft_wrap=True)


def _lines(summary: dict[str, Any]) -> list[str]:
    from clnlu_bench.data.faults import KINDS

    splits = ", ".join(f"{count:,} {split}" for split, count in summary["splits"].items())
    lines = [f"Utterances: {summary['utterances']:,}" + (f" ({splits})" if len(summary["splits"]) > 1 else "")]
    for what in filter(summary.get, ("intents", "slots")):
        counts = sorted(summary[what].items(), key=lambda item: -item[1])
        rows = [f"{count:>7,}  {name if name.isprintable() else ascii(name)}" for name, count in counts]
        lines += _section(what, len(counts), rows[:_MOST_LABELS])
    for kind, count in summary["problem_counts"].items():
        rows = [f"{p['file']}, line {p['line']}: {p['message']}" for p in summary["problems"] if p["kind"] == kind]
        lines += _section(KINDS[kind], count, rows[:_MOST_PROBLEMS])
    return lines if summary["problems"] else [*lines, "", "No problems found."]


def _section(title: str, count: int, rows: list[str]) -> list[str]:
    more = [f"and {count - len(rows):,} more; see --format json"] if count > len(rows) else []
    return ["", f"{title.capitalize()}: {count:,}", *(f"  {row}" for row in rows + more)]
