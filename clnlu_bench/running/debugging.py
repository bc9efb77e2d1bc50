"""Runs one cell in this process, where `breakpoint()`, `print` and tracebacks work."""

import logging

import torch

from clnlu_bench import pretrained
from clnlu_bench.boards.cells import Cell
from clnlu_bench.records.schema import Record
from clnlu_bench.running.declaring import declare
from clnlu_bench.running.experiment import Experiment
from clnlu_bench.running.machine import Share
from clnlu_bench.running.recording import make_record
from clnlu_bench.running.worker import hardware_for
from clnlu_bench.training.loading import imported

log = logging.getLogger(__name__)


def debug(cell: Cell) -> Record:
    """Its record is not stored, since a pause would count as training time."""
    log.info("Debugging %s. No record is stored.", cell)
    if source := pretrained.source_of(cell.setup.encoder):
        pretrained.locate(source)
    declare([cell])
    with imported(cell.strategy) as loaded:
        experiment = Experiment([cell], loaded, hardware_for(cell, Share(1, torch.get_num_threads())))
        while not experiment.finished:
            experiment.advance()
        return make_record(experiment, 0, cell.key())
