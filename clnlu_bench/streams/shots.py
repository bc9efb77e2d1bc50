"""Few-shot streams."""

from dataclasses import replace

from pydantic import Field

from clnlu_bench.data.tags import slots_in
from clnlu_bench.settings import Settings
from clnlu_bench.streams.splits import grouped, rarest_labels, shuffled
from clnlu_bench.streams.stream import Experience, Stream


class Shots(Settings):
    shots: int = Field(ge=1)


def few_shot(stream: Stream, shots: int) -> Stream:
    """Each experience after the base keeps `shots` training utterances of each label, the same for every seed."""
    later = [_thinned(each, shots, "intent" in stream.problem.targets) for each in stream.experiences[stream.base :]]
    return replace(stream, experiences=[*stream.experiences[: stream.base], *later])


def _thinned(experience: Experience, shots: int, by_intent: bool) -> Experience:
    """For a tagger, an utterance counts for the rarest slot type in it, so that none is crowded out."""
    labels = [[each.intent or ""] if by_intent else slots_in(each.tags) for each in experience.marked(experience.train)]
    groups = grouped(shuffled(range(len(labels)), "shots"), rarest_labels(labels).__getitem__).values()
    return replace(
        experience, train=[experience.train[at] for at in sorted(at for each in groups for at in each[:shots])]
    )
