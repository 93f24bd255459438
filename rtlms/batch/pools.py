"""Runs jobs on this machine's cores or on a Dask cluster, yielding each result as it comes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from rtlms.batch.jobs import Job, Result, prepare, run
from rtlms.errors import RtlmsError

CONNECT_TIMEOUT_S = 5
_DIED = "The process that replayed this pair died. It may have run out of memory."
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_this_machine(
    jobs: Sequence[Job], processes: int, tell: Callable[[str], None]
) -> Generator[Result, None, None]:
    """Each process is a pool of its own, so one that dies takes only its own pair with it."""
    waiting = list(reversed(jobs))
    others = set(multiprocessing.active_children())
    pools = [_new_pool() for _ in range(min(processes, len(jobs)))]
    running: dict[Future[Result], tuple[Job, int]] = {}

    def feed(slot: int) -> None:
        if waiting:
            job = waiting.pop()
            running[pools[slot].submit(run, job)] = job, slot

    try:
        settings = jobs[0].recipe.settings
        for ready in [
            pool.submit(prepare, settings, tell if pool is pools[0] else None) for pool in pools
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
                    result, pools[slot] = Result(job.pair, error=_DIED), _new_pool()
                feed(slot)
                yield result
    except BrokenProcessPool as error:
        raise RtlmsError("A process died as it started.\nTry fewer with --jobs.") from error
    finally:
        for child in set(multiprocessing.active_children()) - others:
            child.kill()  # what it has not finished has no receipt, and is done again
        for pool in pools:
            pool.shutdown()


def _new_pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _enter_process)


def _enter_process() -> None:
    """Use one core, leave Ctrl-C to the parent, and never outlive it."""
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"))
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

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
        futures = dict(zip(client.map(run, jobs, pure=False), jobs, strict=True))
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
