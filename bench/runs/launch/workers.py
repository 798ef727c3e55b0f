"""Carries out many plans: here, or in worker processes spread over the GPUs. One failure does not stop the rest."""

import os
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import loky
import torch

from bench import interrupts
from bench.display.console import DEBUG, plural, say
from bench.exceptions import InputError, RunError
from bench.model.hardware import on_main, processes
from bench.records.record import Record
from bench.runs.execution import execute, finished
from bench.runs.launch.slurm import submit
from bench.runs.plan import Job, Plan
from bench.runs.session import Session
from bench.settings import Values

_worker_session = cache(Session)


@dataclass(frozen=True)
class FailedRun:
    plan: Plan
    message: str

    def as_json(self) -> dict[str, Any]:
        return {**describe(self.plan), "message": self.message}


def describe(plan: Plan) -> dict[str, Any]:
    facts = {"task": plan.task.name, "method": plan.composition.name, "seed": plan.job.seed, **asdict(plan.budget)}
    return {**facts, "overridden": dict(plan.overridden), "encoder": plan.encoder_name}


def _attempt(plan: Plan) -> Record | str:
    try:
        return execute(plan)
    except (InputError, RunError) as error:
        # A rank that went on past its failure would leave the others waiting for it.
        if processes().num_processes > 1 or (isinstance(error, RunError) and os.environ.get(DEBUG)):
            raise
        return str(error) if isinstance(error, RunError) else f"{plan.title} failed. {error}"


def work(job: Job) -> Record | str:
    """What a worker or a Slurm task does. It returns the record, or why there is none."""
    with redirect_stdout(sys.stderr):
        try:
            return _attempt(_worker_session().plan(job))
        except InputError as error:
            return f"{job.method} on {job.task}, seed {job.seed} failed. {error}"


def _end_with(parent: int) -> None:
    """A worker must not outlive a killed command, holding its GPU."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # for one that loky starts in place of another
    threading.Thread(target=watch, daemon=True).start()


def _pool(environment: dict[str, str]) -> Any:
    # loky replaces a worker that has grown by 300 MB, and calls that a leak. Here it is a model and its features.
    warnings.filterwarnings("ignore", "A worker (was restarted|stopped) while", module="loky")
    return loky.ProcessPoolExecutor(1, env=environment, initializer=_end_with, initargs=(os.getpid(),))


def environments(workers: int, gpus: Sequence[str], cores: int) -> list[dict[str, str]]:
    """Each worker's share of the machine."""
    threads = os.environ.get("OMP_NUM_THREADS") or str(max(1, cores // workers))
    shared = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"), threads) if workers > 1 else {}
    return [{**shared, **({"CUDA_VISIBLE_DEVICES": gpus[i % len(gpus)]} if gpus else {})} for i in range(workers)]


def _in_workers(plans: Sequence[Plan], workers: int) -> Iterator[tuple[Plan, Record | str]]:
    """Each worker is a pool of its own, so that one which is killed takes only its run with it."""
    visible, count = os.environ.get("CUDA_VISIBLE_DEVICES"), torch.cuda.device_count()
    gpus = visible.split(",")[:count] if visible else list(map(str, range(count)))
    slots = environments(min(workers, len(plans)), gpus, loky.cpu_count())
    pools = list(map(_pool, slots))
    waiting, idle = deque(plans), list(range(len(slots)))
    running: dict[Future[Record | str], tuple[int, Plan]] = {}
    try:
        while waiting or running:
            while waiting and idle:
                slot, plan = idle.pop(), waiting.popleft()
                with interrupts.ignored():
                    running[pools[slot].submit(work, plan.job)] = slot, plan
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                slot, plan = running.pop(future)
                idle.append(slot)
                try:
                    yield plan, future.result()
                except BrokenExecutor:
                    pools[slot] = _pool(slots[slot])
                    yield plan, f"{plan.title} failed. Its process was killed. If memory ran out, lower --jobs."
    finally:
        for pool in pools:
            pool.shutdown(kill_workers=bool(running))


def carry_out(
    plans: Sequence[Plan],
    jobs: int,
    cluster: Values | None = None,
    watch: Callable[[Mapping[Path, Record | None]], None] = lambda _: None,
) -> tuple[list[Record], list[FailedRun]]:
    """`jobs` is the number of worker processes, or of Slurm tasks at once; with 0, the runs happen here.

    `watch` is told first of the runs that were finished, and then of each as it ends. A failed one has no record.
    """
    if jobs < 0:
        raise InputError("--jobs: give the number of runs at once, such as 2.")
    records = on_main(lambda: {plan.path: finished(plan) for plan in plans})
    pending = [plan for plan in plans if records[plan.path] is None]
    say(f"{plural(len(plans), 'run')}: {len(plans) - len(pending):,} finished, {len(pending):,} to do.")
    # Another process could not load a class from a notebook, or tell when it had been edited.
    portable = not any(isinstance(spec, type) for plan in plans for spec in (plan.job.task, plan.job.method))
    here = processes().num_processes > 1 or not portable
    if here and (cluster or jobs > 1):
        raise InputError("--jobs and --slurm need methods and tasks by name or file, and no `accelerate launch`.")
    watch({path: record for path, record in records.items() if record})
    if cluster and pending:
        results = submit(work, pending, cluster, jobs)
    elif jobs and pending and not here:
        results = _in_workers(pending, jobs)
    else:
        results = ((plan, _attempt(plan)) for plan in pending)
    failures = []
    for plan, outcome in results:
        if isinstance(outcome, str):
            say(outcome, style="red")
            failures.append(FailedRun(plan, outcome))
        else:
            records[plan.path] = outcome
        watch({plan.path: records[plan.path]})
    return list(filter(None, records.values())), failures
