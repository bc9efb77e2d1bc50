"""A cell's figures for each epoch. They stay in its run's folder, and are not published."""

from clnlu_bench.records.schema import Count, Part

LOSS, DEV_SCORE = "loss", "dev_score"


class Epoch(Part):
    """`step` is the last of the experiences that it learns."""

    step: Count
    figures: dict[str, float]
