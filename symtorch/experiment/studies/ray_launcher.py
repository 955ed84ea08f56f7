"""Running a sweep's jobs on Ray. Files travel with the tasks, so no disk need be shared."""

import os
import site
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from symtorch.experiment.config.loading import ExperimentConfig
from symtorch.experiment.runs.folder import CONFIG_FILE, LOCK_FILE, SUMMARY_FILE, atomic_write

RETRIES = 3
HOME_VARIABLE = "USERPROFILE" if os.name == "nt" else "HOME"  # what `expanduser` reads
Files = dict[str, bytes]


def run_on_ray(
    run: Callable[[ExperimentConfig], None],
    configs: Sequence[ExperimentConfig],
    sweep: ExperimentConfig,
    show: Callable[[float], None],
) -> dict[int, BaseException]:
    """Call `run` on each config, and return the error of each that failed, by its position."""
    errors: dict[int, BaseException] = {}
    with _cluster(sweep) as ray:
        task = ray.remote(_work).options(max_retries=RETRIES, num_gpus=int(sweep.device == "cuda"))
        folders = [Path(str(each.out)) for each in configs]
        pending = {task.remote(run, each, _read(folders[i])): i for i, each in enumerate(configs)}
        while pending:
            (ready,), _ = ray.wait(list(pending))
            index = pending.pop(ready)
            try:
                files, error = ray.get(ready)
            except ray.exceptions.RayError as crash:
                files, error = {}, ChildProcessError(str(crash).splitlines()[-1])
            _write(folders[index], files)
            if error is not None:
                errors[index] = error
            show(len(configs) - len(pending))
    return errors


@contextmanager
def _cluster(sweep: ExperimentConfig) -> Iterator[Any]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if sweep.ray_address is None:
        # Read when Ray is imported: it keeps a local cluster's ports on the loopback.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    try:
        import ray
    except ModuleNotFoundError:
        raise ValueError('launcher=ray needs the extra: pip install ".[ray]"') from None
    with TemporaryDirectory(prefix="symtorch-") as scratch:
        try:
            if sweep.ray_address is None:
                _start_locally(ray, sweep, Path(scratch))
            else:
                ray.init(sweep.ray_address)
            yield ray
        finally:
            ray.shutdown()


def _start_locally(ray: Any, sweep: ExperimentConfig, scratch: Path) -> None:
    # Ray counts GPUs through NVIDIA's own library, and may miss those that torch can use.
    gpus = torch.cuda.device_count() if sweep.torch_device.type == "cuda" else 0
    # Even with usage reports off, Ray asks the clouds' metadata servers where it runs, unless its
    # home holds this file. So its daemons get a home that does, and the workers get the real one.
    (scratch / "ray_bootstrap_config.yaml").write_text("{}")
    home = {HOME_VARIABLE: str(Path.home())}
    os.environ.update({HOME_VARIABLE: str(scratch), "PYTHONUSERBASE": site.getuserbase()})
    token = os.environ.get("RAY_AUTH_TOKEN_PATH", str(scratch / ".ray" / "auth_token"))
    try:
        ray.init(
            "local",
            num_cpus=sweep.cores,
            num_gpus=gpus,
            include_dashboard=False,
            logging_level="warning",
            runtime_env={"env_vars": {**home, "RAY_AUTH_TOKEN_PATH": token}},
            _node_ip_address="127.0.0.1",
        )
    finally:
        os.environ.update(home)


def _work(
    run: Callable[[ExperimentConfig], None], config: ExperimentConfig, files: Files
) -> tuple[Files, ValueError | None]:
    with TemporaryDirectory(prefix="symtorch-") as scratch:
        _write(Path(scratch), files)
        try:
            run(config.model_copy(update={"out": scratch, "workers": 1}))
        except (ValueError, OSError, FloatingPointError) as error:
            return _read(Path(scratch)), ValueError(str(error))
        return _read(Path(scratch)), None


def _read(folder: Path) -> Files:
    paths = (each for each in folder.rglob("*") if each.is_file() and each.name != LOCK_FILE)
    return {each.relative_to(folder).as_posix(): each.read_bytes() for each in paths}


def _write(folder: Path, files: Files) -> None:
    """Bring a run folder up to date; the summary goes last, since it marks the run as done."""
    if not files:
        return
    (folder / SUMMARY_FILE).unlink(missing_ok=True)
    for name in sorted(files, key=lambda name: (name == SUMMARY_FILE, name != CONFIG_FILE)):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(folder / name) as file:
            file.write(files[name])
