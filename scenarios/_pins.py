"""The pinned files of the public data sets, as `_pins.toml` lists them."""

import tomllib
from pathlib import Path

from clnlu_bench import Source

_DATA_SETS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def pinned(data_set: str) -> dict[str, Source]:
    """The files of a data set, by their names in its folder."""
    pin = _DATA_SETS[data_set]
    upstream = pin.get("upstream", {})
    return {
        name: Source(
            f"{data_set}/{name}", pin["address"] + upstream.get(name, name), checksum, pin["licence"], pin["citation"]
        )
        for name, checksum in pin["files"].items()
    }
