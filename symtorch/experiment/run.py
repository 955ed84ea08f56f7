"""Running a config."""

import shlex

from symtorch.experiment.kinds import find_kind
from symtorch.experiment.reports.output import say
from symtorch.experiment.runs.config import ExperimentConfig
from symtorch.experiment.runs.folder import RunFolder, claim_folder
from symtorch.experiment.studies.sweep import run_sweep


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
        except KeyboardInterrupt:
            command = f"symtorch train {shlex.quote(f'out={folder.path}')} resume=true"
            raise KeyboardInterrupt(f"Stopped. Continue with: {command}") from None
    say(f"Finished. The results are in {folder.path}")
    return folder
