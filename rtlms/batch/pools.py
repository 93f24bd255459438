"""Runs jobs on this machine's cores or on a Dask cluster, yielding each result as it comes."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from typing import Any, cast

from joblib import cpu_count
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from rtlms.batch.jobs import Job, Result, prepare, run
from rtlms.errors import RtlmsError

CONNECT_TIMEOUT_S = 5
_DIED = "The process that replayed this pair died. It may have run out of memory."
#: A process's spare cores go to the filter's threads, each of which may call BLAS.
_ONE_BLAS_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


def on_this_machine(
    jobs: Sequence[Job], cores: int | None, tell: Callable[[str], None]
) -> Generator[Result, None, None]:
    """On at most so many cores, with a process for each. Fewer jobs share them out as threads.

    Each process is a pool of its own, so one that dies takes only its own pair with it.
    """
    waiting = list(reversed(jobs))
    lifeline, our_end = multiprocessing.Pipe(duplex=False)
    cores = min(cores or cpu_count(), cpu_count())
    processes = min(cores, len(jobs))
    new_pool = partial(
        ProcessPoolExecutor, 1, initializer=_enter, initargs=(lifeline,), env=_ONE_BLAS_THREAD
    )
    pools = [new_pool() for _ in range(processes)]
    running: dict[Future[Result], tuple[Job, int]] = {}

    def feed(slot: int) -> None:
        if waiting:
            job = waiting.pop()
            running[_submit(pools[slot], run, job, cores // processes)] = job, slot
        else:
            pools[slot].shutdown(wait=False)

    try:
        settings = jobs[0].recipe.settings
        for ready in [
            _submit(pool, prepare, settings, tell if pool is pools[0] else None) for pool in pools
        ]:
            ready.result()
        for slot in range(len(pools)):
            feed(slot)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, slot = running.pop(future)
                try:
                    result = future.result()
                except BrokenProcessPool:
                    result, pools[slot] = Result(job.pair, error=_DIED), new_pool()
                feed(slot)
                yield result
    except BrokenProcessPool as error:
        raise RtlmsError("A process died as it started.\nTry fewer with --jobs.") from error
    finally:
        our_end.close()  # what is not finished has no receipt, and is done again
        for pool in pools:
            pool.shutdown()


def _submit(pool: ProcessPoolExecutor, *call: object) -> Future[Any]:
    """Ctrl-C waits until this is done.

    A process that it starts inherits the blocked signal, which covers that one's imports.
    """
    came: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: came.append(number))
    if sys.platform != "win32":
        resource_tracker.ensure_running()  # starting it would unblock the signal
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        return cast(Future[Any], pool.submit(*call))
    finally:
        if sys.platform != "win32":
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        signal.signal(signal.SIGINT, handler)
        if came:
            signal.raise_signal(signal.SIGINT)


def _enter(lifeline: Connection) -> None:
    """Leave Ctrl-C to the parent, and end as soon as it closes the line or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def follow_parent() -> None:
        try:
            lifeline.recv()
        finally:
            os._exit(0)

    threading.Thread(target=follow_parent, daemon=True).start()


def on_cluster(
    jobs: Sequence[Job], address: str, tell: Callable[[str], None]
) -> Generator[Result, None, None]:
    """The workers need rtlms, and the corpus and the output under the same paths as here."""
    try:
        import distributed
    except ImportError as error:
        raise RtlmsError(
            "--scheduler needs Dask, which is not installed.\n"
            'In the clone of rtlms, run: pip install ".[cluster]"'
        ) from error
    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RtlmsError(
            f"No Dask scheduler answers at {address} ({error}).\n"
            "Give the address that it printed on starting, such as tcp://HOST:8786."
        ) from error
    with client:
        if not client.nthreads():
            tell("The cluster has no workers yet. Waiting for one.")
        try:
            client.submit(_check_worker, jobs[0], pure=False).result()
        except RtlmsError:
            raise
        except Exception as error:
            raise RtlmsError(
                f"The cluster cannot run rtlms ({error!r}).\n"
                "Install this version of it on the scheduler and on every worker."
            ) from error
        # Dask runs a job on each of a worker's cores, so each gets one thread.
        submitted = client.map(run, jobs, key="run", pure=False)
        futures = dict(zip(submitted, jobs, strict=True))
        for future in dask.as_completed(futures, loop=client.loop):
            job = futures.pop(future)
            try:
                result = future.result()
            except Exception as error:  # `run` raises nothing, so this is the cluster's own
                result = Result(job.pair, error=f"The cluster lost this pair: {error!r}")
            yield result


def _check_worker(job: Job) -> None:
    for folder in (job.recipe.corpus, job.recipe.output):
        if not folder.is_dir():
            raise RtlmsError(
                f"The cluster's workers do not see {folder}.\n"
                "Keep the corpus and the output on a file system that they share, at the same path."
            )
    prepare(job.recipe.settings)
