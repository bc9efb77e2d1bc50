"""What a model file is."""

from pathlib import Path
from typing import Any

from clnlu_bench import pretrained
from clnlu_bench.training.manifest import Manifest, model_path


def describe_model(model: str | Path) -> dict[str, Any]:
    """`labels` are the names of its intents and slot types. `lacks` is what keeps it from being updated."""
    manifest = Manifest.read(model_path(model))
    problem, encoder, changed = manifest.setup.problem, manifest.setup.encoder, manifest.relabelling.names
    return {
        "problem": problem.name,
        "strategy": manifest.strategy,
        "steps": manifest.steps,
        "labels": manifest.label_names,
        "tasks": manifest.tasks,
        "renamed": {old: new for old, new in changed.items() if new},
        "retired": [old for old, new in changed.items() if not new],
        "encoder": encoder.name.partition("@")[0],
        "encoder_revision": manifest.encoder_revision or (pretrained.source_of(encoder) or "").partition("@")[2],
        "threshold": manifest.threshold,
        "holds_utterances": manifest.holds_utterances,
        "format": manifest.format_version,
        "lacks": manifest.left_out,
    }
