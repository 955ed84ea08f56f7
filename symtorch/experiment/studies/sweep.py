"""A sweep: one run for each combination of the values under `sweep`."""

import itertools
import math
from functools import partial
from pathlib import Path
from typing import Any

from symtorch.experiment.config.loading import (
    FREE_KEYS,
    ExperimentConfig,
    build_config,
    with_overrides,
)
from symtorch.experiment.kinds import find_kind
from symtorch.experiment.reports.output import progress_bar, quietly, say
from symtorch.experiment.runs.claim import check_reuse, claim_folder
from symtorch.experiment.runs.folder import RunFolder, short_hash
from symtorch.experiment.studies.jobs import run_jobs
from symtorch.experiment.studies.ray_launcher import run_on_ray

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
    failed = run_missing(runs, config, folder.path)
    done = [each for each in folders if str(each.path) not in failed]
    if done and hasattr(kind, "compare"):
        kind.compare(done, folder.path)
    raise_failures(failed, len(runs), folder.path)
    folder.finish({"runs": [each.path.name for each in folders]})


def run_missing(
    runs: list[ExperimentConfig], launch: ExperimentConfig, folder: Path
) -> dict[str, BaseException]:
    """Do the runs that have work left, where `launch` says; give each failure by its `out`."""
    missing = [run for run in runs if _has_work_left(run)]
    say(f"{len(missing)} of {len(runs)} runs to do, in {folder}")
    if not missing:
        return {}
    with progress_bar("runs", len(missing)) as show:
        if launch.launcher == "ray":
            errors = run_on_ray(_run_quietly, missing, launch, show)
        else:
            share = {"workers": max(1, launch.cores // len(missing))}
            jobs = [partial(_run_as_job, run.model_copy(update=share)) for run in missing]
            preload = find_kind(missing[0].experiment).__name__
            errors = run_jobs(jobs, launch.cores, show, preload=preload, keep_going=True)
    return {str(missing[index].out): error for index, error in errors.items()}


def raise_failures(failed: dict[str, BaseException], runs: int, folder: Path) -> None:
    if failed:
        causes = "".join(f"\n  {Path(x).relative_to(folder)}: {why}" for x, why in failed.items())
        raise ValueError(
            f"{len(failed)} of {runs} runs failed, and the rest are done:{causes}"
        ) from next(iter(failed.values()))


def _has_work_left(run: ExperimentConfig) -> bool:
    """Whether a run's folder lacks any of it. A folder that holds another config is an error."""
    folder = RunFolder(str(run.out))
    return check_reuse(folder, run) or not folder.finished


def _run_quietly(config: ExperimentConfig) -> None:
    """One run of a sweep, in a worker."""
    with quietly(), claim_folder(config) as folder:
        if not folder.finished:
            find_kind(config.experiment).run(config, folder)


def _run_as_job(config: ExperimentConfig, show: Any) -> None:
    _run_quietly(config)
    show(1)


def _folder_name(chosen: dict[str, Any]) -> str:
    """`key=value,...`, in characters that are safe in any path; a hash keeps others distinct."""
    name = ",".join(f"{key}={value}" for key, value in chosen.items())
    safe = "".join(each if each.isalnum() or each in "=,._-" else "_" for each in name)
    return name if safe[:LONGEST_NAME] == name else f"{safe[:LONGEST_NAME]}-{short_hash(name)}"
