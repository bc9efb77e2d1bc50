"""Reads the public data sets into utterances. Readers load late, to keep listing scenarios instant."""

from clnlu_bench import Source, Utterance

from ._pins import pinned

ATIS = pinned("atis")
SNIPS = pinned("snips")


def atis(split: str) -> list[Utterance]:
    from clnlu_bench.data.readers.seq_folder import read_seq_files

    return read_seq_files(*(ATIS[f"{split}/{name}"].fetch() for name in ("seq.in", "label", "seq.out")))


def snips_sources(domain: str) -> list[Source]:
    """The training file, and the validation file, which serves as the test set."""
    return [SNIPS[f"{domain}/train_{domain}_full.json"], SNIPS[f"{domain}/validate_{domain}.json"]]


def snips(source: Source) -> list[Utterance]:
    from clnlu_bench.data.readers.snips import read_snips

    return read_snips(source.fetch())
