"""TensorBoard logs."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from torch.utils.tensorboard import SummaryWriter
from torch.utils.tensorboard.summary import hparams

from symtorch.experiment.config.loading import ExperimentConfig, dotted


class Board(SummaryWriter):
    """One TensorBoard run, usable as a context manager.

    Earlier event files stay, since a TensorBoard that is open would stop at one that vanished. It
    is told to forget what they hold past `step`, so a resumed run shows one curve.

    Args:
        step: Where the run goes on from.
        history: What has been logged up to there, for a folder that has lost its events.
    """

    def __init__(
        self, path: Path, step: int = 0, history: Sequence[tuple[int, Mapping[str, float]]] = ()
    ) -> None:
        fresh = not any(path.glob("events.out.tfevents.*"))
        # TensorBoard reads files in the order of their names, whose time is in whole seconds.
        while any(path.glob(f"events.out.tfevents.{int(time.time())}.*")):
            time.sleep(0.05)
        super().__init__(str(path), max_queue=1000, flush_secs=5)
        # TensorBoard takes the first such mark in a run for its start, and format 1 wrote none.
        for _ in range(2):
            restart = Event(session_log=SessionLog(status=SessionLog.START))
            self._get_file_writer().add_event(restart, step + 1 if step and not fresh else 0)
        for at, scalars in history if fresh else ():
            self.log(at, scalars)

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
