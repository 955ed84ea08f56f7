"""A sweep: one run for each combination of the values under `sweep`."""

import itertools
import math
from functools import partial
from pathlib import Path
from typing import Any

from symtorch.experiment.kinds import find_kind
from symtorch.experiment.reports.output import progress_bar, quietly, say
from symtorch.experiment.runs.claim import check_reuse, claim_folder
from symtorch.experiment.runs.config import (
    FREE_KEYS,
    ExperimentConfig,
    build_config,
    with_overrides,
)
from symtorch.experiment.runs.folder import (
    RunFolder,
    short_hash,
)
from symtorch.experiment.studies.jobs import run_jobs

MAX_RUNS = 10_000
LONGEST_NAME = 100


def plan_runs(config: ExperimentConfig, sweep_folder: Path) -> list[ExperimentConfig]:
    """The config of each run of a sweep, all checked before any starts."""
    if (count := math.prod(map(len, config.sweep.values()))) > MAX_RUNS:
        raise ValueError(f"the sweep has {count:,} runs, past the limit of {MAX_RUNS:,}")
    if fixed := sorted(set(config.sweep) & {*FREE_KEYS, "experiment", "format"}):
        raise ValueError(f"sweep: {', '.join(fixed)} cannot vary within a sweep")
    base = config.model_dump(exclude={"sweep", "launcher", "ray_address"})
    runs = {}
    for values in itertools.product(*config.sweep.values()):
        chosen = dict(zip(config.sweep, values, strict=True))
        name = _folder_name(chosen)
        placed = {"out": str(sweep_folder / name), "resume": True}
        try:
            runs[name] = build_config(with_overrides(base, chosen | placed))
        except ValueError as error:
            raise ValueError(f"sweep, at {name}: {error}") from None
    return list(runs.values())


def run_sweep(config: ExperimentConfig, folder: RunFolder) -> None:
    """Do the runs that are missing. Failures are raised together, once the others are done."""
    runs, kind = plan_runs(config, folder.path), find_kind(config.experiment)
    folders = [RunFolder(str(each.out)) for each in runs]
    missing = [run for run in runs if has_work_left(run)]
    say(f"Sweep: {len(missing)} of {len(runs)} runs to do, in {folder.path}")
    with progress_bar("runs", len(missing)) as show:
        if config.launcher == "ray" and missing:
            from symtorch.experiment.studies.ray_launcher import run_on_ray

            errors = run_on_ray(run_quietly, missing, config, show)
        else:
            cores = max(1, config.cores // max(1, len(missing)))
            jobs = [
                partial(run_as_job, run.model_copy(update={"workers": cores})) for run in missing
            ]
            errors = run_jobs(jobs, config.cores, show, preload=kind.__name__, keep_going=True)
    failed = {str(missing[index].out): error for index, error in errors.items()}
    done = [each for each in folders if str(each.path) not in failed]
    if done and hasattr(kind, "compare"):
        kind.compare(done, folder.path)
    if failed:
        causes = "".join(f"\n  {Path(out).name}: {error}" for out, error in failed.items())
        raise ValueError(
            f"{len(failed)} of {len(runs)} runs failed, and the rest are done:{causes}"
        )
    folder.finish({"runs": [each.path.name for each in folders]})


def has_work_left(run: ExperimentConfig) -> bool:
    """Whether a run's folder lacks any of it. A folder that holds another config is an error."""
    folder = RunFolder(str(run.out))
    return check_reuse(folder, run) or not folder.finished


def run_quietly(config: ExperimentConfig) -> None:
    """One run of a sweep, in a worker."""
    with quietly(), claim_folder(config) as folder:
        if not folder.finished:
            find_kind(config.experiment).run(config, folder)


def run_as_job(config: ExperimentConfig, show: Any) -> None:
    run_quietly(config)
    show(1)


def _folder_name(chosen: dict[str, Any]) -> str:
    """`key=value,...`, in characters that are safe in any path; a hash keeps others distinct."""
    name = ",".join(f"{key}={value}" for key, value in chosen.items())
    safe = "".join(each if each.isalnum() or each in "=,._-" else "_" for each in name)
    return name if safe[:LONGEST_NAME] == name else f"{safe[:LONGEST_NAME]}-{short_hash(name)}"
