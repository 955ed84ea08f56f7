"""TensorBoard logs."""

from collections.abc import Mapping
from pathlib import Path

from tensorboard.compat.proto.summary_pb2 import Summary
from torch.utils.tensorboard import SummaryWriter
from torch.utils.tensorboard.summary import hparams

from symtorch.experiment.runs.config import ExperimentConfig, dotted


class Board(SummaryWriter):
    """One TensorBoard run, usable as a context manager. Earlier events in its folder are dropped.

    A resumed run logs its history again, so it shows one curve whenever it was cut off.
    """

    def __init__(self, path: Path) -> None:
        for earlier in path.glob("events.out.tfevents.*"):
            earlier.unlink()
        super().__init__(str(path), max_queue=1000, flush_secs=5)

    def log(self, step: int, scalars: Mapping[str, float]) -> None:
        # One event for all of them: writing an event costs more than what it holds.
        values = [Summary.Value(tag=tag, simple_value=value) for tag, value in scalars.items()]
        self._get_file_writer().add_summary(Summary(value=values), step)

    def log_config(self, config: ExperimentConfig, metrics: list[str]) -> None:
        """Fill the HParams page, with the scalars tagged `metrics` as its result columns."""
        values = dotted(config.model_dump(mode="json"))
        plain = {key: v if isinstance(v, int | float) else str(v) for key, v in values.items()}
        # `add_hparams` would start a second run in a subfolder.
        for summary in hparams(plain, dict.fromkeys(metrics, 0)):
            self._get_file_writer().add_summary(summary)
