"""Real signals, real kills and a real local Ray, each judged against an unbroken run."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

from symtorch.cli import main
from symtorch.experiment.runs.board import Board

ROOT = Path(__file__).parents[2]
SETTINGS = [
    "env=tests.toy_tasks:Signaller-v0",
    "symmetry={generators: [{obs: {negate: all}, action: {swap: [0, 1]}}]}",
    *("method=random", "seeds=2", "steps=1500", "eval.every=500", "eval.episodes=2"),
    *("agent.prioritised=true", "log_every=100", "check=false"),
]


def start(out, *settings, **variables):
    return subprocess.Popen(
        [sys.executable, "train.py", *SETTINGS, f"out={out}", *settings],
        cwd=ROOT,
        env=os.environ | variables,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def lit_fuse(tmp_path, **kwargs):
    (tmp_path / "fuse").touch()
    return f"env_kwargs={json.dumps({'fuse': str(tmp_path / 'fuse'), 'after': 730, **kwargs})}"


def curve(board):
    events = board.Reload().Tensors("train/loss")
    return [(each.step, make_ndarray(each.tensor_proto).item()) for each in events]


def outcome(run, policies=True):
    """Each seed's weights, best policy, and curve as TensorBoard itself reads it."""
    return [
        (
            torch.load(path / "checkpoint.pt", weights_only=True)["agent"]["learner"],
            policies and torch.load(path / "policy.pt", weights_only=True)["state"],
            curve(EventAccumulator(str(path))),
        )
        for path in sorted(run.glob("seed_*"))
    ]


@pytest.fixture(scope="module")
def assert_unbroken(tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken") / "run"
    assert main(["train", *SETTINGS, "workers=1", f"out={out}"]) == 0
    return lambda run, **parts: torch.testing.assert_close(
        outcome(run, **parts), outcome(out, **parts), atol=0, rtol=0
    )


def resume(out, *settings):
    assert main(["train", f"out={out}", "resume=true", "workers=1", *settings]) == 0


@pytest.mark.parametrize(("number", "workers"), [(signal.SIGTERM, 1), (signal.SIGINT, 2)])
def test_a_signal_saves_and_exits(tmp_path, assert_unbroken, number, workers):
    out = tmp_path / "run"
    process = start(out, lit_fuse(tmp_path, number=number, group=True), f"workers={workers}")
    assert "resume=true" in (errors := process.communicate()[1])
    assert "Traceback" not in errors
    saved = [torch.load(path)["env_steps"] for path in out.glob("*/checkpoint.pt")]
    assert 800 in saved
    resume(out)
    assert_unbroken(out)


KILLED_IN_MID_WRITE = """
import os, signal, sys, torch
from symtorch.cli import main
from symtorch.experiment.runs.board import Board

def save(content, file, whole=torch.save):
    whole(content, file)
    if content.get("env_steps") == 700:
        file.truncate(file.tell() // 2)
        os.kill(os.getpid(), signal.SIGKILL)

torch.save = save
main(["train", *sys.argv[1:]])
"""


def test_a_run_killed_while_it_writes_a_checkpoint_resumes_bit_for_bit(tmp_path, assert_unbroken):
    out = tmp_path / "run"
    command = [sys.executable, "-c", KILLED_IN_MID_WRITE, *SETTINGS, f"out={out}", "workers=1"]
    assert (
        subprocess.run([*command, "checkpoint_seconds=0"], cwd=ROOT).returncode == -signal.SIGKILL
    )
    assert (out / "seed_0/checkpoint.pt.partial").stat().st_size > 0
    assert torch.load(out / "seed_0/checkpoint.pt")["env_steps"] == 600
    watching = EventAccumulator(str(out / "seed_0"))
    assert curve(watching)[-1][0] == 700
    assert main(["train", f"out={out}", "resume=true", "steps=599"]) == 2
    resume(out, "steps=600")
    resume(out, "steps=1500")
    assert curve(watching) == outcome(out)[0][2]
    assert_unbroken(out, policies=False)


def test_workers_stop_when_their_parent_is_killed(tmp_path, assert_unbroken):
    out = tmp_path / "run"
    process = start(out, "workers=2", "checkpoint_seconds=0", "steps=1500")
    while not any(out.glob("*/checkpoint.pt")):
        assert process.poll() is None
        time.sleep(0.005)
    process.kill()
    process.communicate()  # returns once every process that shares the pipe has gone
    assert all(torch.load(path)["env_steps"] < 1500 for path in out.glob("*/checkpoint.pt"))
    resume(out)
    assert_unbroken(out)


def test_a_quick_resume_logs_to_a_file_that_tensorboard_reads_last(tmp_path):
    earlier = tmp_path / f"events.out.tfevents.{int(time.time())}.~host.99999.0"
    earlier.touch()
    Board(tmp_path, step=100).close()
    assert min(tmp_path.iterdir()) == earlier


def test_raising_the_steps_continues_a_finished_run(tmp_path, assert_unbroken):
    assert main(["train", *SETTINGS, "workers=1", "steps=500", f"out={tmp_path}"]) == 0
    resume(tmp_path, "steps=1500")
    assert_unbroken(tmp_path)


def test_a_killed_job_spares_the_others_and_a_second_go_does_only_it(tmp_path, assert_unbroken):
    out, sweep = tmp_path / "sweep", [lit_fuse(tmp_path), "sweep.method=[random,none]", "workers=1"]
    assert "1 of 2 runs failed" in start(out, *sweep).communicate()[1]
    written = (out / "method=none/summary.json").stat().st_mtime_ns
    assert start(out, *sweep).communicate()[1] == ""
    assert (out / "method=none/summary.json").stat().st_mtime_ns == written
    assert_unbroken(out / "method=random")
    assert (out / "comparison.png").exists()


def test_ray_retries_a_killed_worker_and_calls_no_outside_server(tmp_path, assert_unbroken):
    out, sweep = tmp_path / "sweep", [lit_fuse(tmp_path), "sweep.method=[random]", "launcher=ray"]
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        proxies = {"http_proxy": address, "https_proxy": address, "no_proxy": "127.0.0.1,localhost"}
        process = start(
            out, *sweep, "workers=1", **proxies, **{k.upper(): v for k, v in proxies.items()}
        )
        errors = process.communicate(timeout=180)[1]
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
    assert process.returncode == 0, errors
    assert not (tmp_path / "fuse").exists()
    assert_unbroken(out / "method=random")


def test_code_that_was_just_compiled_rounds_as_it_does_from_the_cache(tmp_path):
    program = "import symtorch; print(symtorch.DQN('CartPole-v1').learn(400)[0].loss)"
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    compiled, cached = (
        subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, env=variables)
        for _ in range(2)
    )
    assert any(tmp_path.iterdir())
    assert compiled == cached
