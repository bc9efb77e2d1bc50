"""Records of made-up learners on made-up streams, scored by the real scoring code."""

import gzip
import json
import random
from functools import cache, reduce
from hashlib import sha256
from operator import getitem

from typer.testing import CliRunner

from clnlu_bench import Experience, Scenario, Settings, Stream, Utterance
from clnlu_bench.boards.search import BoardSearch, RowSearch, Trial
from clnlu_bench.cli.main import app
from clnlu_bench.records.schema import (
    PROTOCOL_VERSION,
    Code,
    EncoderInfo,
    Failure,
    Hardware,
    Record,
    SliceResult,
    Step,
)
from clnlu_bench.records.store import RecordFolder, slices_path
from clnlu_bench.settings import EncoderSettings
from clnlu_bench.streams.step_confidence import confidence_figures

CPU = Hardware(device="cpu", processor="Test CPU", threads=2, precision="float32", jobs=1)
GPU = CPU.model_copy(update={"device": "Test GPU", "precision": "bfloat16"})
LEFT_OUT = object()


class FakeSettings(Settings):
    experiences: int = 4
    size: int = 30


@cache
def fake_stream(kind="slots", experiences=4, size=30, base=1):
    def utterances(place, split):
        made = []
        for number in range(size):
            label, words = f"label{place + number % 3}", (f"secret{number}", split, f"word{place}")
            made.append(Utterance(" ".join(words), label, words, ("O", f"B-{label}", f"I-{label}")))
        return made

    parts = [Experience(f"part{n}", *(utterances(n, s) for s in ("train", "dev", "test"))) for n in range(experiences)]
    return Stream(kind, parts, base)


def fake_scenario(kind="slots"):
    return Scenario(f"fake-{kind}", "", lambda s: fake_stream(kind, s.experiences, s.size), FakeSettings)


def fake_record(
    row="ft", seed=0, *, kind="slots", skill=0.9, decay=0.0, seconds=1.0, growth=0.0, epochs=5, split="test",
    stream=None, every=1, confident=True, **fields,
):  # fmt: skip
    """A learner that gets `skill` of a new slice right, and `decay` less with each later step."""
    stream = stream or fake_stream(kind)
    problem, kind, pieces, last = stream.problem, stream.kind, stream.slices(seed, split), len(stream.experiences) - 1
    labels = sorted({"O", *(label for p in pieces for u in p.utterances for label in problem.labels(u))})
    ids = {label: index for index, label in enumerate(labels)}
    chance = random.Random(f"{row}{seed}{fields.get('scenario')}")
    luck = {piece.name: [chance.random() for _ in piece.utterances] for piece in pieces}

    def predict(piece, step):
        age = step - (piece.learned_at or 0)
        level = skill - decay * age if age >= 0 else skill / 2
        return [
            [ids[label if draw < level else "O"] for label in problem.labels(utterance)]
            for utterance, draw in zip(piece.utterances, luck[piece.name], strict=True)
        ]

    def confidences(piece):
        return [round(1 - draw / 2, 2) for draw in luck[piece.name]] * confident

    def confidence(step, scored):
        framed = [(p, list(problem.frames(predict(p, step), labels, confidences(p)))) for p in scored]
        return confidence_figures(stream, step, labels, framed, [])

    steps, learned, matrix = [], {}, {piece.name: {} for piece in pieces}
    for step in range(stream.base - 1, last + 1):
        whole = step == last or (step - stream.base + 1) % every == 0
        seen = [p for p in pieces if kind == "slots" or p.learned_at <= step]
        scored = [p for p in seen if whole or p.learned_at == step]
        tallies = [
            (piece, problem.tally(piece.utterances, problem.frames(predict(piece, step), labels))) for piece in scored
        ]
        for piece, each in tallies:
            matrix[piece.name][step] = problem.scores(each)
        learned |= {piece.name: each.by_label for piece, each in tallies if piece.learned_at == step}
        size = 4 + growth * (step - stream.base + 1)
        steps.append(
            Step(
                step=step,
                train_seconds=(10 if step < stream.base else seconds) * (1 + chance.random() / 20),
                epochs=epochs,
                parameters=int(size * 250_000),
                model_mb=size,
                stored_examples=20 * step * (fields.get("category", "rehearsal-free") != "rehearsal-free"),
                scores=problem.headline([(p.task, each) for p, each in tallies], stream.base) if whole else {},
                confidence=confidence(step, scored) if confident and step == last else {},
            )
        )
    slices = [
        SliceResult(
            name=piece.name,
            learned_at=piece.learned_at,
            scores=matrix[piece.name],
            labels_when_learned=learned.get(piece.name, {}),
            labels_at_end=each.by_label,
            predictions=predict(piece, last),
            utterances=each.by_utterance,
            confidences=confidences(piece),
        )
        for piece, each in tallies
    ]
    shape = FakeSettings(experiences=last + 1, size=len(stream.experiences[0].test))
    usual = {
        "board": "fake",
        "scenario": f"fake-{kind}",
        "protocol": PROTOCOL_VERSION,
        "key": f"{row}-{seed}-{skill}-{stream.fingerprint}",
        "strategy": row.partition("[")[0],
        "category": "rehearsal-free",
        "citation": "Nobody 2020",
        "fingerprint": stream.fingerprint,
        "order": [experience.name for experience in stream.ordered(seed)],
        "settings": shape.public("scenario.") | EncoderSettings().public("encoder.") | {"train.lr": 0.001},
        "base_settings": {"train.lr": 0.001},
        "overrides": {},
        "encoder": EncoderInfo(name=EncoderSettings().name, revision="abc"),
        "hardware": CPU,
        "versions": {"clnlu-bench": "0.1.0"},
        "code": Code(),
    }
    place = {"row": row, "seed": seed, "split": split, "problem": kind, "base": stream.base}
    return Record.of(**usual | fields, **place, labels=labels, steps=steps, slices=slices)


def fake_row(row, seeds=(0, 1, 2), **options):
    return [fake_record(row, seed, **options) for seed in seeds]


def fake_board(**options):
    """Five rows whose order is plain."""
    return [
        *fake_row("joint", skill=0.98, seconds=20, category="bound", **options),
        *fake_row("replay", skill=0.93, decay=0.005, seconds=3, category="rehearsal", **options),
        *fake_row("c-progmodel", skill=0.92, growth=1, epochs=3, **options),
        *fake_row("freeze", skill=0.9, seconds=0.2, **options),
        *fake_row("ft", skill=0.7, decay=0.1, seconds=2, **options),
    ]


def fake_failure(row="broken", **fields):
    usual = {"board": "fake", "scenario": "fake-slots", "seed": 0, "split": "test", "device": "cpu"}
    return Failure(row=row, **usual | {"error": "The loss is not finite."} | fields)


def saved(root, records, failures=()):
    folder = RecordFolder(root)
    for record in records:
        folder.save(record)
    for failure in failures:
        folder.save_failure(failure)
    return root


def searched(folder, row, trials=(({}, 90),), **fields):
    """Leave a finished search beside a board. `trials` pairs settings with their score."""
    usual = {"strategy": row, "seed": 1000, "fingerprints": {}, "base_settings": {}, "fixed": {}, "defaults": {}}
    made = [Trial(settings=settings, score=score) for settings, score in trials]
    search = RowSearch(**usual | {"budget": 8, "ranges": {}, "finished": True, "trials": made} | fields)
    BoardSearch.beside(folder).save(row, search)


def edited(root, place, value):
    """Change the first record under `root` at a place such as `slices.0.scores.@1`, and return its path."""
    path = min(root.rglob("seed*.json"))
    content, packed = json.loads(path.read_text()), slices_path(path)
    content |= json.loads(gzip.decompress(packed.read_bytes()))
    *parents, last = (int(key) if key.lstrip("-").isdigit() else key.removeprefix("@") for key in place.split("."))
    reduce(getitem, parents, content)[last] = value
    if value is LEFT_OUT:
        del reduce(getitem, parents, content)[last]
    packed.write_bytes(
        gzip.compress(json.dumps({key: content.pop(key) for key in ("slices", "out_of_scope")}).encode())
    )
    content["slices_sha256"] = sha256(packed.read_bytes()).hexdigest()
    path.write_text(json.dumps(content))
    return path


def clnlu(*arguments):
    """Run a command in this process, and return what it printed."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout
