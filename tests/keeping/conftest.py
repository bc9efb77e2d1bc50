import pytest

import clnlu_bench

WORDS = {"encoder.vectors": "random", "encoder.vector_size": 16, "encoder.hidden_size": 16, "encoder.dropout": 0.1}


@pytest.fixture(scope="session")
def small():
    """Settings under which a model trains in a second, by the name of its problem."""
    return lambda problem: (
        WORDS
        | {
            "encoder.name": "attrnn" if problem in ("slots", "frames") else "textcnn",
            "train.lr": 0.01,
            "train.epochs": 4,
            "train.batch_size": 16,
        }
    )


@pytest.fixture(scope="session")
def rows():
    """A demo's utterances, as a list for each experience of the rows that a user's file would have."""

    def rows(name):
        stream = clnlu_bench.registry.scenario(f"demo-{name}").stream({})
        return [
            [
                {"text": u.text, "intent": u.intent, "month": number, "split": split}
                | ({"tokens": list(u.tokens), "tags": list(u.tags)} if u.tags else {})
                for split, data in experience.splits()
                for u in data
            ]
            for number, experience in enumerate(stream.experiences[:3], start=1)
        ]

    return rows


@pytest.fixture(scope="session")
def intents(tmp_path_factory, rows, small):
    """A model of nine intents, and their rows."""
    path, data = tmp_path_factory.mktemp("intents") / "model", [row for part in rows("classes") for row in part]
    clnlu_bench.train(data, path, strategy="replay", settings=small("classes"))
    return path, data


@pytest.fixture(scope="session")
def frames(tmp_path_factory, rows, small):
    path, data = tmp_path_factory.mktemp("frames") / "model", rows("slots")[0]
    clnlu_bench.train(data, path, strategy="replay", settings=small("frames") | {"train.epochs": 15}, learn="frames")
    return path, data
