"""The options that say where and whether runs happen."""

from pathlib import Path
from typing import Any

from bench.exceptions import InputError
from bench.runs.launch.slurm import SlurmOptions, sbatch_parameters
from bench.runs.options import Options, RunOptions

MAX_RUNS = 100_000


class SweepOptions(RunOptions, SlurmOptions, total=False):
    slurm: bool
    jobs: int | None
    dry_run: bool


class Launch:
    """Where and whether runs happen. Taking its keys out of `options` leaves those of `Options.of`."""

    def __init__(self, options: Any, default_jobs: int) -> None:
        self.dry_run, slurm = options.pop("dry_run", False), options.pop("slurm", False)
        asked = {name: value for name in SlurmOptions.__annotations__ if (value := options.pop(name, None)) is not None}
        if asked and not slurm:
            raise InputError("--partition, --time, --memory, --gpus and --cpus are for a cluster. Add --slurm.")
        self.cluster, jobs = sbatch_parameters(**asked) if slurm else None, options.pop("jobs", None)
        self.jobs = jobs if jobs is not None else 0 if slurm else default_jobs
        self.options = Options.of(**options)
        if slurm and not all(isinstance(pool, Path) for pool in self.options.pools.values()):
            raise InputError("A cluster's jobs are written to disk, so give each of their pools as a file's path.")
