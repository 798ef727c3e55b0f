"""`bench sweep`: many runs, on this machine or a cluster."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import Unpack

from bench.commands._arguments import checked
from bench.data.budgets import Budget
from bench.display.blocks import Block, Bullets, Grid, Text
from bench.display.console import plural
from bench.display.result import Result, keeps_warnings
from bench.exceptions import InputError
from bench.records.record import Record
from bench.reporting.overall import result_of
from bench.runs.execution import finished
from bench.runs.jobs import Methods, Tasks, announce, make_jobs, method_specs, with_settings
from bench.runs.launch.options import MAX_RUNS, Launch, SweepOptions
from bench.runs.launch.workers import FailedRun, carry_out, describe
from bench.runs.options import Options, Seeds
from bench.runs.plan import Job, Plan
from bench.runs.session import Session
from bench.settings import Value


def dry_run(plans: Sequence[Plan]) -> Result:
    done = [finished(plan) is not None for plan in plans]
    rows = [(plan.title, "finished" if is_done else "to do") for plan, is_done in zip(plans, done, strict=True)]
    total = Text(f"{plural(len(plans), 'run')}, {done.count(False):,} of them to do. Nothing was run.")
    listed = [{**describe(plan), "finished": is_done} for plan, is_done in zip(plans, done, strict=True)]
    return Result({"planned": listed}, [Grid("", ("Run", "State"), rows), total])


def failure_blocks(failures: Sequence[FailedRun]) -> list[Block]:
    if not failures:
        return []
    return [Text(f"{plural(len(failures), 'run')} failed:"), Bullets([failure.message for failure in failures])]


def launched(jobs: Sequence[Job], launch: Launch, skip_unfit: bool, verbose: bool) -> Result:
    session = Session()
    announce(session, jobs, elsewhere=launch.cluster is not None)
    plans = session.plan_all(jobs, skip_unfit)
    if launch.dry_run:
        return dry_run(plans)
    records, failures = carry_out(plans, launch.jobs, launch.cluster)
    closing = [*_choices(records), *failure_blocks(failures)]
    return result_of(records, closing, verbose, failed=[failure.as_json() for failure in failures])


def _variants(options: Options, grid: Mapping[str, Sequence[Value]]) -> Iterator[Options]:
    for name, values in grid.items():
        if name in options.settings:
            raise InputError(f"'{name}' is both fixed and in --grid. Give it once.")
        if isinstance(values, str) or not values:
            raise InputError(f"--grid {name}: give a list of values.")
    for values in product(*grid.values()):
        settings = dict(zip(grid, values, strict=True))
        budget = {name: str(settings.pop(name)) for name in ("labels", "gold") if name in settings}
        yield with_settings(options, **settings).with_budget(Budget.parse(**budget))


@keeps_warnings
@checked
def sweep(
    method: Methods,
    task: Tasks,
    *,
    seeds: Seeds = None,
    grid: Mapping[str, Sequence[Value]] | None = None,
    verbose: bool = False,
    **options: Unpack[SweepOptions],
) -> Result:
    """Methods × tasks × seeds × `grid`, whose keys are settings, `gold` or `labels`. Failures stand under `failed`."""
    launch, (methods, every) = Launch(options, default_jobs=1), method_specs(method)
    size = len(make_jobs(methods, task, seeds, [launch.options])) * prod(map(len, (grid or {}).values()))
    if size > MAX_RUNS:
        raise InputError(f"This sweep has {size:,} runs, and the limit is {MAX_RUNS:,}. Make --grid smaller.")
    return launched(make_jobs(methods, task, seeds, _variants(launch.options, grid or {})), launch, every, verbose)


def _choices(records: Sequence[Record]) -> list[Block]:
    rows = [
        (r.task, r.method, str(r.seed), " ".join(f"{name}={value}" for name, value in r.tuning.chosen.items()))
        for r in records
        if r.tuning
    ]
    return [Grid("Settings chosen on validation", ("Task", "Method", "Seed", "Settings"), rows)] if rows else []
