"""Models, predictions and evaluations as text for a terminal."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from clnlu_bench.problems.problem import Problem

MOST_LISTED = 20


def _plain(text: object) -> str:
    """No text of a user's may steer the terminal, or break a line."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in str(text))


def written(path: Path, model: dict[str, Any]) -> None:
    what = f"{model['strategy']} for {model['problem']}"
    counts = f"{model['steps']} step{'s' * (model['steps'] != 1)}, {len(model['labels'])} labels"
    typer.echo(f"Wrote {path}: {what}, {counts}." + " It holds utterances." * model["holds_utterances"])


def description(model: dict[str, Any]) -> str:
    def shown(value: Any) -> str:
        items = [f"{old}={new}" for old, new in value.items()] if isinstance(value, dict) else value
        return _plain(", ".join(items) if isinstance(items, list) else items)

    return "\n".join(
        f"{key.replace('_', ' ').capitalize()}: {text}" for key, value in model.items() if (text := shown(value))
    )


def prediction(line: dict[str, Any], problem: "Problem") -> str:
    """With tabs between the intent, the confidence, the text and each slot."""
    if "error" in line:
        return "\t".join(map(_plain, ["(error)", line["error"], line["text"][:200]]))
    intent = [line["intent"] or "(rejected)"] if "intent" in problem.targets else []
    slots = [f"{slot['label']}={slot['value']}" for slot in line["slots"]]
    return "\t".join(map(_plain, [*intent, f"{line['confidence']:.3f}", line["text"], *slots]))


def evaluation(found: dict[str, Any]) -> str:
    earlier = found.get("earlier_scores", {})
    lines = [f"Utterances: {found['utterances']:,}"]
    for name, score in found["scores"].items():
        lines.append(f"{name}: {score:.2f}" + (f" (earlier {earlier[name]:.2f})" if name in earlier else ""))
    lines += ["", "Precision  Recall      F1    Gold  Label"]
    for label, each in sorted(found["labels"].items(), key=lambda item: item[1]["f1"]):
        lines.append(
            f"{each['precision']:9.1f} {each['recall']:7.1f} {each['f1']:7.1f} {each['gold']:7,}  {_plain(label)}"
        )
    confusions = [
        f"{each['count']:,} × {each['gold'] or '(no slot)'} as {each['predicted'] or '(no slot)'}"
        for each in found["confusions"]
    ]
    sections = {"Commonest confusions": confusions} | {
        f"{key.capitalize()}: {len(found[key]):,}": found[key] for key in ("fixed", "broken") if key in found
    }
    for title, items in sections.items():
        more = ["... and more; see --format json"] * (len(items) > MOST_LISTED)
        lines += ["", title, *(f"  {_plain(each)}" for each in [*items[:MOST_LISTED], *more])]
    return "\n".join(lines)
