"""Sends a cell's curves and scores to TensorBoard or Weights & Biases, through Avalanche's loggers."""

import secrets
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from avalanche.logging import BaseLogger, TensorboardLogger, WandBLogger

from clnlu_bench.boards.cells import Cell
from clnlu_bench.records.store import cell_path
from clnlu_bench.running.experiment import Results


class WeightsAndBiases(WandBLogger):  # type: ignore[misc]
    """Avalanche's own names parts of wandb that are gone."""

    def __init__(self, cell: Cell, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        run: dict[str, object] = {"id": secrets.token_hex(8), "group": cell.id.board, "reinit": "create_new"}
        # Nothing of the machine, the checkout or the console goes along.
        run["settings"] = {"console": "off", "disable_git": True, "x_disable_meta": True, "x_disable_stats": True}
        super().__init__("clnlu-bench", str(cell), save_code=False, dir=folder, config=cell.id.model_dump(), params=run)

    def before_run(self) -> None:
        self.run = self.wandb.init(**self.init_kwargs)

    def log_single_metric(self, name: str, value: float, x_plot: int) -> None:
        self.run.log({name: value}, step=x_plot)


@contextmanager
def logging_to(cell: Cell, folder: Path) -> Iterator[Callable[[Results], None]]:
    """Gives a function that sends what is new in the results. All figures go by the count of epochs."""
    loggers: list[BaseLogger] = []
    epochs_sent = steps_sent = 0

    def send(results: Results) -> None:
        nonlocal epochs_sent, steps_sent
        figures = [(at, each.figures) for at, each in enumerate(results.epochs[epochs_sent:], epochs_sent + 1)]
        for step in results.steps[steps_sent:]:
            epochs = bisect_right(results.epochs, step.step, key=lambda each: each.step)
            figures.append((epochs, {f"step/{name}": value for name, value in step.figures.items()}))
        epochs_sent, steps_sent = len(results.epochs), len(results.steps)
        for logger in loggers:
            for at, named in sorted(figures, key=lambda each: each[0]):
                for name, value in named.items():
                    logger.log_single_metric(name, value, at)

    with ExitStack() as closing:
        if "tensorboard" in cell.loggers:
            loggers.append(board := TensorboardLogger(folder / "tensorboard" / cell_path(cell.id, cell.device)))
            closing.callback(board.writer.close)
        if "wandb" in cell.loggers:
            loggers.append(service := WeightsAndBiases(cell, folder))
            closing.enter_context(service.run)
        yield send if loggers else lambda _: None
