"""Running jobs side by side, each in its own process, so that one's death spares the rest."""

import multiprocessing
import os
import threading
import traceback
from collections.abc import Callable, Sequence
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Any

import torch

from symtorch.experiment.runs.signals import stop_requests

# A job is picklable, and calls its argument with how much it has done so far.
Job = Callable[[Callable[[float], None]], object]


def run_together(
    jobs: Sequence[Job], cores: int, show: Callable[[float], None], preload: str
) -> None:
    """Run the parts of one run, which all stop at the first error; on one core, in this process."""
    if min(cores, len(jobs)) > 1:
        for error in run_jobs(jobs, cores, show, preload=preload, keep_going=False).values():
            raise error
        return
    done = [0.0] * len(jobs)

    def advance(index: int, amount: float) -> None:
        done[index] = amount
        show(sum(done))

    for index, job in enumerate(jobs):
        job(partial(advance, index))


def run_jobs(
    jobs: Sequence[Job],
    cores: int,
    show: Callable[[float], None],
    *,
    preload: str,
    keep_going: bool,
) -> dict[int, BaseException]:
    """Run jobs on `cores` cores, and return the error of each that failed, by its position.

    Args:
        show: Takes the sum of what the jobs have done.
        preload: A module that the jobs need, which is imported once for all of them.
        keep_going: Whether the others go on after a failure.

    Raises:
        KeyboardInterrupt: After a signal, once the running jobs have stopped.
    """
    context: Any = multiprocessing.get_context("spawn" if os.name == "nt" else "forkserver")
    context.set_forkserver_preload([preload])
    waiting, done = list(enumerate(jobs)), [0.0] * len(jobs)
    running: dict[Any, tuple[int, Any]] = {}
    errors: dict[int, BaseException] = {}
    stopping = False
    with stop_requests() as requested:
        while running or (waiting and not stopping):
            while waiting and not stopping and len(running) < cores:
                index, job = waiting.pop(0)
                pipe, theirs = context.Pipe(duplex=False)
                threads = max(1, cores // len(jobs))
                running[pipe] = index, context.Process(target=_work, args=(job, theirs, threads))
                running[pipe][1].start()
                theirs.close()
            for pipe in wait(list(running), timeout=0.2):
                index, process = running[pipe]
                message = _receive(pipe, process)
                if isinstance(message, float):
                    done[index] = message
                    continue
                del running[pipe]
                if message is not None and not stopping:
                    errors[index] = message
            show(sum(done))
            if not stopping and (requested.is_set() or (errors and not keep_going)):
                stopping = True
                for _, process in running.values():
                    process.terminate()
    if requested.is_set():
        raise KeyboardInterrupt
    return errors


def _receive(pipe: Any, process: Any) -> float | BaseException | None:
    """A job's progress; or, once its process has ended, its error or None."""
    try:
        message = pipe.recv()
    except EOFError:
        process.join()
        message = ChildProcessError(f"a worker died with exit code {process.exitcode}")
    if not isinstance(message, float):
        process.join()
        pipe.close()
    return message


def _work(job: Job, pipe: Connection, threads: int) -> None:
    threading.Thread(target=_die_with_parent, daemon=True).start()
    torch.set_num_threads(threads)
    try:
        job(lambda done: pipe.send(float(done)))
    except KeyboardInterrupt:
        pipe.send(InterruptedError("a worker was interrupted"))
    except Exception as error:  # It may not survive pickling, and its traceback never does.
        bad_input = isinstance(error, ValueError | OSError | FloatingPointError)
        sent = ValueError(str(error)) if bad_input else RuntimeError(repr(error))
        sent.add_note(traceback.format_exc())
        pipe.send(sent)
    else:
        pipe.send(None)


def _die_with_parent() -> None:
    """A killed parent frees the run folder's lock, so its workers must stop writing there."""
    parent: Any = multiprocessing.parent_process()
    parent.join()
    os._exit(1)
