"""`train`, `update`, `predict` and `evaluate`: keep a model up to date."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import clnlu_bench
from clnlu_bench.cli import data_commands as own
from clnlu_bench.cli import model_output
from clnlu_bench.cli.options import Assignments, parse_assignments

commands = typer.Typer()
DROPPED_TOO_FAR = 3
READING = (
    *("learn", "encoding", "text_column", "intent_column", "slots_column", "header", "sheet"),
    *("task_column", "task_unknown", "skip_unusable", "split_seed"),
)

Model = Annotated[Path, typer.Argument(help="A model's file.")]
Data = Annotated[Path, typer.Option(help="A file or folder of labelled utterances.")]
Out = Annotated[Path, typer.Option(metavar="MODEL", help="The file to write.")]
Code = Annotated[str | None, typer.Option(help="The .py file of the model's strategy, if it is not registered.")]
Threshold = Annotated[
    float | None, typer.Option(min=0, max=1, help="Reject under this confidence. Default: the model's.")
]
TaskColumn = Annotated[str | None, own.data_option("The column of the tasks, if they are known. Default: task.")]
Format = Annotated[Literal["table", "json"], typer.Option("--format")]
Device = Literal["auto", "cpu", "cuda"]


def _reading(context: typer.Context) -> dict[str, Any]:
    return {key: value for key in READING if (value := context.params.get(key)) is not None}


@commands.command()
def train(
    context: typer.Context,
    data: Data,
    strategy: Annotated[str, typer.Option(help="A row that `run --data` knows, a strategy or a .py file.")],
    out: Out,
    assignments: Assignments = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    device: Device = "auto",
    learn: own.Learn = None,
    task_unknown: Annotated[bool | None, own.data_option("Ignore a column of tasks.", "--task-unknown")] = None,
    rename: own.Rename = None,
    retire: own.Retire = None,
    encoding: own.Encoding = None,
    text_column: own.TextColumn = None,
    intent_column: own.IntentColumn = None,
    slots_column: own.SlotsColumn = None,
    task_column: TaskColumn = None,
    header: own.Header = None,
    sheet: own.Sheet = None,
    skip_unusable: own.SkipUnusable = None,
    split_seed: own.SplitSeed = None,
) -> None:
    """Train a first model, which `update` can then keep up to date."""
    choices: dict[str, Any] = {
        "settings": parse_assignments(assignments),
        "rename": rename or (),
        "retire": retire or (),
        "seed": seed,
    }
    model_output.written(
        out, clnlu_bench.train(data, out, strategy=strategy, device=device, **choices | _reading(context))
    )


@commands.command()
def update(
    context: typer.Context,
    model: Model,
    out: Out,
    data: Annotated[Path | None, typer.Option(help="The new labelled utterances.")] = None,
    strategy: Code = None,
    device: Device = "auto",
    rename: own.Rename = None,
    retire: own.Retire = None,
    encoding: own.Encoding = None,
    text_column: own.TextColumn = None,
    intent_column: own.IntentColumn = None,
    slots_column: own.SlotsColumn = None,
    task_column: TaskColumn = None,
    header: own.Header = None,
    sheet: own.Sheet = None,
    skip_unusable: own.SkipUnusable = None,
    split_seed: own.SplitSeed = None,
) -> None:
    """Teach a model new data, or change its labels, and write the result as a new file."""
    choices: dict[str, Any] = {"rename": rename or (), "retire": retire or (), "strategy": strategy, "device": device}
    model_output.written(out, clnlu_bench.update(model, data, out, **choices | _reading(context)))


@commands.command()
def predict(
    context: typer.Context,
    model: Model,
    texts: Annotated[list[str] | None, typer.Argument(metavar="[TEXT]...", help="Default: standard input.")] = None,
    data: Annotated[Path | None, typer.Option(help="A table, JSON, or a text on each line.")] = None,
    output_format: Format = "table",
    threshold: Threshold = None,
    task: Annotated[str | None, typer.Option(help="The task of all texts, for a model that needs one.")] = None,
    strategy: Code = None,
    device: Device = "auto",
    encoding: own.Encoding = None,
    text_column: own.TextColumn = None,
    task_column: TaskColumn = None,
    header: own.Header = None,
    sheet: own.Sheet = None,
) -> None:
    """Give each text's intent, slots and confidence. The exit status is 1 if some text could not be predicted."""
    from clnlu_bench.data.texts import TextOptions, read_texts

    if texts and data:
        raise typer.BadParameter("Give texts or --data, not both.")
    options = _reading(context)
    reading = TextOptions.parse({"stream_by": options.pop("task_column", "task"), **options})
    loaded, failed = clnlu_bench.load_model(model, strategy=strategy, device=device), 0
    for batch in [read_texts(data, reading)] if data else [texts] if texts else _arriving_lines(encoding):
        for line in clnlu_bench.predict(loaded, batch, task=task, threshold=threshold):
            failed += "error" in line
            sys.stdout.write(
                (json.dumps(line) if output_format == "json" else model_output.prediction(line, loaded.problem)) + "\n"
            )
        sys.stdout.flush()
    if failed:
        typer.echo(f"Error: {failed} of the texts could not be predicted. Their lines say why.", err=True)
        sys.exit(1)


def _arriving_lines(encoding: str | None) -> Iterator[list[str]]:
    """As many whole lines as have arrived, so that a program which waits for each answer gets it."""
    import codecs
    import io

    try:
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding or "utf-8-sig")("replace"), True)
    except LookupError as error:
        raise typer.BadParameter(str(error), param_hint="--encoding") from error
    rest = ""
    while chunk := sys.stdin.buffer.read1(2**16):  # type: ignore[union-attr]
        *lines, rest = (rest + decoder.decode(chunk)).split("\n")
        yield lines
    yield (rest + decoder.decode(b"", final=True)).splitlines()


@commands.command()
def evaluate(
    context: typer.Context,
    model: Model,
    data: Data,
    against: Annotated[Path | None, typer.Option(metavar="OLD", help="An earlier model to compare with.")] = None,
    max_drop: Annotated[
        float | None, typer.Option(min=0, help=f"Exit with {DROPPED_TOO_FAR} if the main score fell by more points.")
    ] = None,
    output_format: Format = "table",
    threshold: Threshold = None,
    strategy: Code = None,
    device: Device = "auto",
    encoding: own.Encoding = None,
    text_column: own.TextColumn = None,
    intent_column: own.IntentColumn = None,
    slots_column: own.SlotsColumn = None,
    task_column: TaskColumn = None,
    header: own.Header = None,
    sheet: own.Sheet = None,
    skip_unusable: own.SkipUnusable = None,
) -> None:
    """Score a model on labelled data, by label, and against an earlier model."""
    if max_drop is not None and against is None:
        raise typer.BadParameter("--max-drop needs --against.")
    choices: dict[str, Any] = {"against": against, "threshold": threshold, "strategy": strategy, "device": device}
    found = clnlu_bench.evaluate(model, data, **choices | _reading(context))
    typer.echo(json.dumps(found, indent=2) if output_format == "json" else model_output.evaluation(found))
    if max_drop is not None and found["drop"] > max_drop + 1e-9:
        typer.echo(f"The score fell by {found['drop']:.2f} points, and --max-drop is {max_drop:g}.", err=True)
        sys.exit(DROPPED_TOO_FAR)
