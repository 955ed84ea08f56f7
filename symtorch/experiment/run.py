"""Running a config."""

import shlex
from typing import Any

from symtorch.experiment.config.loading import ExperimentConfig, config_from
from symtorch.experiment.kinds import find_kind
from symtorch.experiment.reports.output import say
from symtorch.experiment.runs.claim import claim_folder
from symtorch.experiment.runs.folder import RunFolder
from symtorch.experiment.studies.sweep import run_sweep


def train(**settings: Any) -> dict[str, Any]:
    """`symtorch train` from Python, for a config's keys; returns the run's summary.

    `learner` may be your own subclass of `symtorch.rl.Learner`.

    With several seeds it starts worker processes, so a script needs `if __name__ == "__main__":`.
    """
    if isinstance(settings.get("learner"), type):
        settings |= {"experiment": "learner", "learner": {"entry_point": settings["learner"]}}
    return run_experiment(config_from(None, settings)).read_summary()


def run_experiment(config: ExperimentConfig) -> RunFolder:
    """Run whatever of `config` its folder still lacks."""
    if config.launcher == "ray" and not config.sweep:
        raise ValueError(
            "launcher=ray spreads the runs of a sweep: add one, as sweep.seeds=[[0],[1]]"
        )
    with claim_folder(config) as folder:
        try:
            if config.sweep:
                run_sweep(config, folder)
            elif not folder.finished:
                find_kind(config.experiment).run(config, folder)
            else:
                say("This run has nothing left to do. To train on, raise `steps`.")
        except KeyboardInterrupt:
            command = f"symtorch train {shlex.quote(f'out={folder.path}')} resume=true"
            raise KeyboardInterrupt(f"Stopped. Continue with: {command}") from None
    say(f"Finished. The results are in {folder.path}")
    return folder
