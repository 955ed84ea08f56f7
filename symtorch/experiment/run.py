"""Running a config."""

from symtorch.experiment.config import ExperimentConfig
from symtorch.experiment.folder import RunFolder, claim_folder
from symtorch.experiment.kinds import find_kind
from symtorch.experiment.report import say


def run_experiment(config: ExperimentConfig) -> RunFolder:
    """Run whatever of `config` its folder still lacks."""
    with claim_folder(config) as folder:
        if folder.finished:
            say(f"{folder.path} has already finished.")
        else:
            find_kind(config.experiment).run(config, folder)
            say(f"Results are in {folder.path}")
    return folder
