"""Commands that show what a scenario holds."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import clnlu_bench
from clnlu_bench.cli import model_output, output
from clnlu_bench.cli.options import Assignments, parse_assignments

commands = typer.Typer()
ScenarioName = Annotated[str, typer.Argument(help="A name from `clnlu list scenarios`.")]
_MOST_LABELS_NAMED = 5


@commands.command()
def describe(
    scenario: Annotated[str, typer.Argument(help="A name from `clnlu list scenarios`, or a model's file.")],
    assignments: Assignments = None,
    output_format: Annotated[
        Literal["table", "json"], typer.Option("--format", help="JSON names every label.")
    ] = "table",
) -> None:
    """Show a scenario's experiences, with their sizes and labels, or what a model is."""
    is_model = (
        (Path(scenario).is_file() or scenario.endswith(".safetensors"))
        and not scenario.endswith(".py")
        and scenario not in clnlu_bench.available("scenarios")
    )
    summary = (
        clnlu_bench.describe_model(scenario)
        if is_model
        else clnlu_bench.describe(scenario, parse_assignments(assignments))
    )
    if output_format == "json":
        typer.echo(json.dumps(summary, indent=2))
    elif is_model:
        typer.echo(model_output.description(summary))
    else:
        _print_table(summary)


@commands.command()
def export(
    scenario: ScenarioName,
    out: Annotated[Path, typer.Option(metavar="FILE.jsonl", dir_okay=False, help="The file to write.")],
    assignments: Assignments = None,
) -> None:
    """Write a scenario's utterances as JSON lines, each with its experience and split."""
    output.err.print(f"Wrote {clnlu_bench.export(scenario, out, parse_assignments(assignments))}", soft_wrap=True)


def _print_table(summary: dict[str, Any]) -> None:
    from rich import box
    from rich.table import Column, Table

    splits = ("train", "dev", "test")
    counts = (Column(split, justify="right") for split in splits)
    table = Table(Column("experience", overflow="fold"), *counts, Column("labels", overflow="fold"), box=box.SIMPLE)
    for experience in summary["experiences"]:
        labels = experience["labels"]
        shown = ", ".join(labels) if len(labels) <= _MOST_LABELS_NAMED else f"{len(labels)} labels"
        table.add_row(experience["name"], *(f"{experience[split]:,}" for split in splits), shown)
    output.out.print(table)
    output.out.print(f"Kind: {summary['kind']}. Base experiences: {summary['base']}.")
    if summary["unsliced_test"]:
        output.out.print(f"Test utterances of no experience, scored in the headline: {summary['unsliced_test']}.")
    output.out.print(f"Fingerprint: {summary['fingerprint']}")
