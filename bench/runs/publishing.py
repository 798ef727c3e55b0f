"""The runs behind the leaderboard."""

import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, groupby
from pathlib import Path

from bench.data.budgets import Budget
from bench.data.task import Task
from bench.display.console import progress, say
from bench.exceptions import InputError, unknown
from bench.paper import Paper
from bench.records.record import Record
from bench.runs import plugins
from bench.runs.composition import Composition
from bench.runs.jobs import method_specs
from bench.runs.launch.progress import Progress
from bench.runs.launch.workers import FailedRun, carry_out
from bench.runs.options import Names, Options, as_list, parse_seeds
from bench.runs.plan import Job, Plan
from bench.runs.requirements import unmet_by_task
from bench.runs.session import Session, Unfit
from bench.studies import MAIN, OFF_MAIN, STUDIES, Design, Row, Study
from bench.training.method import Method


def _fitting(tasks: Sequence[Task], methods: Sequence[Composition]) -> Iterator[Row]:
    """Each method on each task that it fits, at the task's own budget."""
    for task in tasks:
        for method in methods:
            if not unmet_by_task(method.resolve(task, MAIN.profile, {}).methods, task, task.pools):
                yield Row(task.name, method.name, task.default_gold)


def _open_tasks() -> list[Task]:
    return [plugins.registry(Task).classes[name]() for name in plugins.open_tasks()]


def design() -> Design:
    """The leaderboard's rows. No data is read, and no plug-in counts, so they are the same on every machine."""
    tasks = [task for task in _open_tasks() if plugins.is_built_in(type(task))]
    methods = [plugins.registry(Method).classes[str(name)] for name in method_specs("all")[0] if name not in OFF_MAIN]
    built_in = [Composition.parse(method) for method in methods if plugins.is_built_in(method)]
    rows, own_gold = dict.fromkeys(_fitting(tasks, built_in), MAIN), {task.name: task.default_gold for task in tasks}
    for study in STUDIES:
        papers = [plugins.find(Paper, study.paper)] if study.paper else []
        experiments = (Row.of_experiment(paper, one) for paper in papers for one in paper.experiments)
        for row in chain(experiments, *(study.rows(cross, own_gold) for cross in study.crosses)):
            rows.setdefault(row, study)
    return Design(rows, {name: Composition.parse(name).kind for name in {row.method for row in rows}}, own_gold)


def _rows_with(task_names: Collection[str], methods: Sequence[Composition]) -> dict[Row, Study]:
    """The leaderboard's rows, and rows of the main study for those of these tasks and methods that it lacks."""
    rows, tasks = design().rows, _open_tasks()
    planned_tasks, planned_methods = {row.task for row in rows}, {row.method for row in rows}
    new_tasks = [one for one in tasks if one.name in task_names and one.name not in planned_tasks]
    usual = [Composition.parse(name) for name in dict.fromkeys(row.method for row in rows if rows[row] is MAIN)]
    new_methods = [one for one in methods if one.name not in planned_methods]
    return dict.fromkeys([*_fitting(new_tasks, usual), *_fitting(tasks, new_methods)], MAIN) | dict(rows)


def chosen_rows(study: Names | None, task: Names | None, method: Names | None, profile: str | None) -> dict[Row, Study]:
    """The rows that these flags choose. A plug-in that is named joins the main study."""
    methods = [] if method in (None, "all") else list(map(Composition.parse, as_list(method or [])))
    wanted = {
        "study": {str(name) for name in as_list(study or [])},
        "task": {str(name) for name in as_list(task or [])},
        "profile": {profile} if profile else set(),
    }
    known = {"study": [s.name for s in STUDIES], "task": plugins.open_tasks(), "profile": [s.profile for s in STUDIES]}
    for kind, names in wanted.items():
        if strange := names - set(known[kind]):
            raise InputError(f"The leaderboard has no such {kind}. {unknown(kind, min(strange), set(known[kind]))}")
    wanted["method"] = {one.name for one in methods}
    chosen = {
        row: of
        for row, of in _rows_with(wanted["task"], methods).items()
        if all(
            not names or (of.name if kind == "study" else getattr(row, kind)) in names for kind, names in wanted.items()
        )
    }
    if not chosen:
        raise InputError("The leaderboard has no row with all of that. `bench leaderboard --help` lists its studies.")
    return chosen


def _jobs(rows: Mapping[Row, Study], specs: Mapping[str, str], options: Options) -> Iterator[tuple[Row, Job]]:
    """Rows that differ only in their encoder run side by side, so that no worker waits for another's vectors."""
    for _, group in groupby(rows, lambda row: replace(row, encoder="")):
        alike = list(group)
        for seed in parse_seeds(None):
            for row in alike:
                settings = dict(row.settings) | ({"encoder": row.encoder} if row.encoder else {})
                variant = replace(options, profile=row.profile, settings=settings, budget=Budget(gold=row.gold))
                yield row, Job(row.task, specs.get(row.method, row.method), seed, variant, row.trials)


def plan_rows(rows: Mapping[Row, Study], method: Names | None, options: Options) -> list[tuple[Row, Plan]]:
    """Whatever would be refused is refused now, before any run."""
    session = Session()
    specs = {session.composition(spec).name: str(spec) for spec in as_list(method or []) if spec != "all"}
    say(f"Planning {len(rows):,} rows.")
    plans, unfit, jobs = [], {}, list(_jobs(rows, specs, options))
    with progress("Planning", len(jobs)) as advance:
        for row, job in jobs:
            try:
                plans.append((row, session.plan(job)))
            except Unfit as error:  # a plug-in may fit a task's declaration, and not its data
                unfit[row] = error
            advance(1)
    for refusal in unfit.values():
        say(f"Skipped: {refusal}")
    for corpus in {plan.corpus for _, plan in plans}:
        if corpus.sample or corpus.task.size not in (None, corpus.size):
            raise InputError(f"This is not the released data of {corpus.task.name}. Name its folder with --data.")
    return plans


def publish(
    study: Names | None, task: Names | None, method: Names | None, options: Options, workers: int
) -> list[FailedRun]:
    """Makes the missing records, and keeps nothing beside them: predictions and trials are not published."""
    rows = chosen_rows(study, task, method, options.profile)
    plans = plan_rows(rows, method, options)
    tally = Progress({plan.path: (rows[row], row) for row, plan in plans}, workers)

    def watch(ended: Mapping[Path, Record | None]) -> None:
        for path in ended:
            path.with_suffix(".npz").unlink(missing_ok=True)
        if line := tally.after({path: record.seconds if record else None for path, record in ended.items()}):
            say(line, style="bold")

    failed = carry_out([plan for _, plan in plans], workers, watch=watch)[1]
    for name in {row.task for row in rows if row.trials}:
        shutil.rmtree(options.results / name / "trials", ignore_errors=True)
    return failed
