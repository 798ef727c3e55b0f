"""The options that say where and whether runs happen."""

from pathlib import Path
from typing import TypedDict

from bench.exceptions import InputError
from bench.runs.launch.slurm import Cluster, parse_minutes
from bench.runs.options import Options, RunOptions

MAX_RUNS = 100_000


class _Slurm(TypedDict, total=False):
    partition: str | None
    time: str | int | None
    memory: str | None
    gpus: int | None
    cpus: int | None


class SweepOptions(RunOptions, _Slurm, total=False):
    slurm: bool
    jobs: int | None
    dry_run: bool


class Launch:
    """Where and whether runs happen. Taking its keys out of `options` leaves those of `Options.of`."""

    def __init__(self, options: SweepOptions, default_jobs: int) -> None:
        self.dry_run, jobs, slurm = (
            options.pop("dry_run", False),
            options.pop("jobs", None),
            options.pop("slurm", False),
        )
        partition, time, memory = options.pop("partition", None), options.pop("time", None), options.pop("memory", None)
        gpus, cpus = options.pop("gpus", None), options.pop("cpus", None)
        if not slurm and any(value is not None for value in (partition, time, memory, gpus, cpus)):
            raise InputError("--partition, --time, --memory, --gpus and --cpus are for a cluster. Add --slurm.")
        self.cluster = Cluster(partition, parse_minutes(time or 240), memory, gpus or 0, cpus) if slurm else None
        self.jobs = jobs if jobs is not None else 0 if slurm else default_jobs
        self.options = Options.of(**options)  # type: ignore[misc]
        if slurm and not all(isinstance(pool, Path) for pool in self.options.pools.values()):
            raise InputError(
                "A cluster's jobs are written to disk, so they read pools from files. Give each as a path."
            )
