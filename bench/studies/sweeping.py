"""`bench sweep` and `bench tune`: many runs, on this machine or a cluster."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import prod
from typing import TypedDict, Unpack

from bench.console import plural
from bench.data.splits import parse_budget
from bench.exceptions import InputError
from bench.reporting.blocks import Block, Bullets, Grid, Text
from bench.reporting.result import Result
from bench.settings import Value
from bench.studies.execution import finished
from bench.studies.jobs import Methods, Tasks, announce, make_jobs, method_specs, with_settings
from bench.studies.options import Options, RunOptions, Seeds
from bench.studies.planning import Job, Plan, Session
from bench.studies.records import Record
from bench.studies.running import result_of
from bench.studies.slurm import Cluster, parse_minutes
from bench.studies.workers import Failure, carry_out, describe

MAX_RUNS = 100_000
DEFAULT_TRIALS = 8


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


def dry_run(plans: Sequence[Plan]) -> Result:
    done = [finished(plan) is not None for plan in plans]
    rows = [(plan.title, "finished" if is_done else "to do") for plan, is_done in zip(plans, done, strict=True)]
    total = Text(f"{plural(len(plans), 'run')}, {done.count(False):,} of them to do. Nothing was run.")
    listed = [{**describe(plan), "finished": is_done} for plan, is_done in zip(plans, done, strict=True)]
    return Result({"planned": listed}, [Grid("", ("Run", "State"), rows), total])


def failure_blocks(failures: Sequence[Failure]) -> list[Block]:
    if not failures:
        return []
    return [Text(f"{plural(len(failures), 'run')} failed:"), Bullets([failure.message for failure in failures])]


def _carried_out(jobs: Sequence[Job], launch: Launch, skip_unfit: bool) -> Result:
    session = Session()
    announce(session, jobs, elsewhere=launch.cluster is not None)
    plans = session.plan_all(jobs, skip_unfit)
    if launch.dry_run:
        return dry_run(plans)
    records, failures = carry_out(plans, launch.jobs, launch.cluster)
    closing = [*_choices(records), *failure_blocks(failures)]
    return result_of(records, closing, by_class=False, failed=[failure.as_json() for failure in failures])


def _variants(options: Options, grid: Mapping[str, Sequence[Value]]) -> Iterator[Options]:
    for name, values in grid.items():
        if name in options.settings or (name == "labels" and options.labels):
            raise InputError(f"'{name}' is both fixed and in --grid. Give it once.")
        if isinstance(values, str) or not values:
            raise InputError(f"--grid {name}: give a list of values.")
    for values in product(*grid.values()):
        settings = dict(zip(grid, values, strict=True))
        budget = parse_budget(str(settings.pop("labels"))) if "labels" in settings else options.labels
        yield replace(with_settings(options, **settings), labels=budget)


def sweep(
    method: Methods,
    task: Tasks,
    *,
    seeds: Seeds = None,
    grid: Mapping[str, Sequence[Value]] | None = None,
    **options: Unpack[SweepOptions],
) -> Result:
    """Methods × tasks × seeds × `grid`, whose keys are settings or `labels`. Failed runs stand under `failed`."""
    launch, (methods, every) = Launch(options, default_jobs=1), method_specs(method)
    size = len(make_jobs(methods, task, seeds, [launch.options])) * prod(map(len, (grid or {}).values()))
    if size > MAX_RUNS:
        raise InputError(f"This sweep has {size:,} runs, and the limit is {MAX_RUNS:,}. Make --grid smaller.")
    return _carried_out(make_jobs(methods, task, seeds, _variants(launch.options, grid or {})), launch, every)


def tune(
    method: Methods, task: Tasks, *, seeds: Seeds = None, trials: int = DEFAULT_TRIALS, **options: Unpack[SweepOptions]
) -> Result:
    """Gives each run `trials` trials on its own validation split, and tests the best."""
    if not 1 <= trials <= MAX_RUNS:
        raise InputError(f"--trials: give a number from 1 to {MAX_RUNS:,}.")
    launch, (methods, every) = Launch(options, default_jobs=0), method_specs(method)
    jobs = [replace(job, trials=trials) for job in make_jobs(methods, task, seeds, [launch.options])]
    return _carried_out(jobs, launch, every)


def _choices(records: Sequence[Record]) -> list[Block]:
    rows = [
        (r.task, r.method, str(r.seed), " ".join(f"{name}={value}" for name, value in r.tuning.chosen.items()))
        for r in records
        if r.tuning
    ]
    return [Grid("Settings chosen on validation", ("Task", "Method", "Seed", "Settings"), rows)] if rows else []
