"""Runs as a Slurm job array, through submitit."""

import math
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any, TypedDict, Unpack

from bench.display.console import plural, say
from bench.exceptions import InputError
from bench.records.record import Record
from bench.runs.plan import Job, Plan
from bench.settings import Values

_ARRAY_SIZE = 1000
"""Slurm's default MaxArraySize is 1,001."""
_LONGEST_POLL_SECONDS = 30


class SlurmOptions(TypedDict, total=False):
    partition: str | None
    time: str | int | None
    memory: str | None
    gpus: int | None
    cpus: int | None


def parse_minutes(duration: str | int) -> int:
    """Slurm's forms: minutes, MM:SS, HH:MM:SS, D-HH, D-HH:MM and D-HH:MM:SS."""
    match = re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", str(duration).strip())
    parts = [int(part) for part in match[2].split(":")] if match else []
    units = (3600, 60, 1) if len(parts) == 3 or (match and match[1]) else (60, 1)
    days = int(match[1] or 0) if match else 0
    seconds = 86400 * days + sum(part * unit for part, unit in zip(parts, units, strict=False))
    if not seconds:
        raise InputError(f"--time {duration}: give minutes, or a time such as 2:30:00 or 1-12.")
    return math.ceil(seconds / 60)


def sbatch_parameters(**asked: Unpack[SlurmOptions]) -> Values:
    """What each run asks Slurm for, under submitit's names. For the rest, the cluster's defaults hold."""
    if not re.fullmatch(r"(\d+([KMGT]B?)?)?", asked.get("memory") or "", re.IGNORECASE):
        raise InputError(f"--memory {asked['memory']}: give a size such as 16G.")
    if not re.fullmatch(r"[\w.,+-]*", asked.get("partition") or ""):
        raise InputError("--partition: give a partition's name, as `sinfo` lists it.")
    names = {"partition": "partition", "memory": "mem", "gpus": "gpus_per_node", "cpus": "cpus_per_task"}
    given: Any = {theirs: asked.get(ours) for ours, theirs in names.items() if asked.get(ours)}
    return {"job_name": "bench", "time": parse_minutes(asked.get("time") or 240), "signal_delay_s": 15, **given}


def _in_queue(array: str) -> bool:
    """Without accounting, submitit never learns that a cancelled job has ended; the queue knows."""
    answer = subprocess.run(["squeue", "--noheader", "--jobs", array], capture_output=True, text=True, check=False)
    return "Invalid job id" not in answer.stderr if answer.returncode else bool(answer.stdout.strip())


class _TimeIsUp(BaseException):
    """No Exception, so that nothing in a run takes it for a fault of its own."""


def _until_time_is_up(work: Callable[[Job], Record | str], job: Job) -> Record | str | None:
    """None where Slurm's warning came first. submitit's own handler still requeues a job that is pre-empted."""
    import submitit

    number = getattr(signal, f"SIG{submitit.JobEnvironment.USR_SIG}")
    theirs: Any = signal.getsignal(number)

    def handle(*arguments: object) -> None:
        try:
            theirs(*arguments)
        except submitit.core.utils.UncompletedJobError:
            raise _TimeIsUp from None

    signal.signal(number, handle)
    try:
        return work(job)
    except _TimeIsUp:
        return None


def submit(
    work: Callable[[Job], Record | str], plans: Sequence[Plan], cluster: Values, at_once: int
) -> Iterator[tuple[Plan, Record | str]]:
    """Submits the plans, and waits for them. The nodes must share this working folder."""
    if not (find_spec("submitit") and shutil.which("sbatch") and shutil.which("srun")):
        raise InputError("--slurm needs a login node with sbatch, and this project's extra: pip install '.[slurm]'.")
    import submitit

    folder = plans[0].job.options.results.resolve() / "slurm"
    for path in (str(folder), sys.executable):
        if not path.isprintable():  # it is written into the job's script, where #SBATCH lines know no quoting of it
            raise InputError(f"--slurm: the path {path!r} has a line end or other control character. Use another.")
    executor = submitit.SlurmExecutor(folder)
    executor.update_parameters(**cluster, array_parallelism=at_once or _ARRAY_SIZE)
    for start in range(0, len(plans), _ARRAY_SIZE):
        batch = plans[start : start + _ARRAY_SIZE]
        try:
            tasks = executor.map_array(partial(_until_time_is_up, work), [plan.job for plan in batch])
        except submitit.core.utils.FailedJobError as error:
            raise InputError(f"Slurm refused the job: {error} Check the flags for the cluster.") from None
        array, pause = tasks[0].job_id.partition("_")[0], 1.0
        say(f"Submitted {plural(len(batch), 'run')} as Slurm job {array}, with logs in {folder}.")
        while not all(task.paths.result_pickle.exists() for task in tasks) and _in_queue(array):
            time.sleep(pause)
            pause = min(1.2 * pause, _LONGEST_POLL_SECONDS)
        for plan, task in zip(batch, tasks, strict=True):
            outcome = task.result() if task.paths.result_pickle.exists() and task.exception() is None else None
            fix = f"Raise --time or --memory if it ran out, and the same command resumes it; see {task.paths.stderr}."
            yield plan, outcome or f"{plan.title} failed. Slurm job {task.job_id} ended early. {fix}"
