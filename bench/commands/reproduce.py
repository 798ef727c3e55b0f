"""`bench reproduce`: every experiment of a paper, with our figures beside the published ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev
from typing import Any, Unpack

from bench.commands._arguments import checked
from bench.commands.sweep import dry_run, failure_blocks
from bench.data.budgets import Budget, OverBudget
from bench.display.blocks import Block, Grid, Text
from bench.display.console import say
from bench.display.result import Result, joined, keeps_warnings
from bench.grouping import grouped
from bench.paper import Experiment, Paper
from bench.reporting import sections
from bench.reporting.cells import count, with_sd
from bench.reporting.conditions import Conditions
from bench.reporting.rows import MethodRow, make_row
from bench.reporting.tables import Table
from bench.runs import plugins
from bench.runs.jobs import announce, make_jobs, with_settings
from bench.runs.launch.options import Launch, SweepOptions
from bench.runs.launch.workers import carry_out
from bench.runs.options import Options, Seeds, as_list
from bench.runs.plan import Job, Plan, TaskSpec
from bench.runs.session import Session, Unfit


@dataclass
class _Attempt:
    """One experiment, as far as it has come."""

    experiment: Experiment
    jobs: Sequence[Job] = ()
    plans: Sequence[Plan] = ()
    row: MethodRow | None = None
    not_run: str = ""

    def ours(self, name: str) -> float | None:
        if self.row is None:
            return None
        summary = self.row.summary
        if name.startswith("violations/"):
            return summary.violations.get(name.removeprefix("violations/"))
        return summary.metrics[name].score if name in summary.metrics else None

    @property
    def validation(self) -> list[float]:
        return [score for record in (self.row.records if self.row else ()) for score in record.validation.values()]


def _line(session: Session, experiment: Experiment, task: TaskSpec, seeds: Seeds, options: Options) -> _Attempt:
    if "encoder" in experiment.settings and (options.profile == "light" or "encoder" in options.settings):
        return _Attempt(experiment, not_run="encoders are compared only under the paper profile, without --encoder")
    options = with_settings(options, **experiment.settings)
    if not options.budget:
        options = options.with_budget(Budget.parse(gold=experiment.gold))
    if experiment.epochs_share != 1:
        resolved = session.composition(experiment.method).resolve(
            session.task(task), options.profile or "", options.settings
        )
        options = with_settings(options, epochs=max(1, round(resolved.settings.epochs * experiment.epochs_share)))
    return _Attempt(experiment, make_jobs([experiment.method], [task], seeds, [options]))


def _notices(paper: Paper, plans: Sequence[Plan]) -> list[str]:
    plan, notices = plans[0], []
    if plan.corpus.sample:
        notices.append(sections.SAMPLE_NOTICE)
    if plan.task.name not in paper.task.split(","):
        notices.append(f"OTHER DATA: this is the paper's design on {plan.task.name}. Its figures are on {paper.task}.")
    if plan.profile != "paper":
        notices.append(f"The {plan.profile} profile is not the paper's model.")
    wanted = {p for one in plans for m in one.resolved.methods for p in (*m.needs.pools, *m.needs.optional_pools)}
    for pool, stand_in in paper.stand_ins.items():
        if pool in wanted and pool not in plan.job.options.pools:
            notices.append(f"The pool '{pool}' is a stand-in: {stand_in}. Give your own with --pool {pool}=FILE.")
    return notices


def _beside_the_paper(line: _Attempt, names: Sequence[str]) -> Iterator[str]:
    """A line's cells: each of our figures with the published one, its validation score if that counts, and notes."""
    experiment, row = line.experiment, line.row
    yield experiment.name
    for name in names:
        ours = line.ours(name)
        figure = "" if ours is None else count(ours) if name.startswith("violations/") else f"{ours:.3f}"
        untrained = row and figure and not name.startswith("violations/") and not row.trained_for(name)
        yield f"{figure}{sections.UNTRAINED * bool(untrained)} ({experiment.figure(name)})".lstrip()
    scores = line.validation if experiment.on_validation else []
    yield with_sd(fmean(scores), stdev(scores) if scores[1:] else None) if scores else ""
    yield "; ".join(filter(None, [experiment.beside, *sections.remarks(row)])) if row else f"not run: {line.not_run}"


def _table_blocks(title: str, lines: Sequence[_Attempt], reference: MethodRow | None) -> Iterator[Block]:
    """One of the paper's tables, and then our intervals and differences from `reference`."""
    names = list(lines[0].experiment.published)
    header = "Method", *names, "Validation score ± sd, with shorter training", "Notes"
    cells = [list(_beside_the_paper(line, names)) for line in lines]
    yield from sections.with_key(Grid(f"{title}: ours (published)", header, cells))
    rows = {line.experiment.name: line.row for line in lines if line.row}
    if lines[0].experiment.on_validation:
        if any(uses > 1 for row in rows.values() for name, uses in row.notes.items() if name.startswith("uses")):
            yield Text("Where each text is used more than once, the sweep measures weight rather than new data.")
    elif reference and reference.interval:
        others = [row for row in rows.values() if (row.name, row.first.key) != (reference.name, reference.first.key)]
        metric = reference.first.task_schema.metric
        comparisons = Table(Conditions.of(reference.first), others).compared(metric, reference)
        cells = [[name, *sections.score_cells(row, metric, comparisons)] for name, row in rows.items()]
        yield from sections.with_key(Grid(f"{title}: against {reference.name}", sections.score_header(metric), cells))


def _as_json(line: _Attempt) -> Mapping[str, Any]:
    experiment = line.experiment
    return {
        "table": experiment.table,
        "beside": experiment.beside,
        "method": experiment.method,
        "settings": dict(experiment.settings),
        "published": dict(experiment.published),
        "ours": {name: line.ours(name) for name in experiment.published},
        "validation": fmean(line.validation) if line.validation else None,
        "not_run": line.not_run or None,
    }


@keeps_warnings
@checked
def reproduce(
    paper: str, task: TaskSpec | None = None, *, seeds: Seeds = None, **options: Unpack[SweepOptions]
) -> Result:
    """Runs a paper's experiments on its own tasks or, plainly marked, on another, by default under its own profile."""
    design, launch = plugins.find(Paper, paper)(), Launch(options, default_jobs=0)
    specs: list[TaskSpec] = as_list(task or design.task)
    return joined([_on_task(design, spec, seeds, launch) for spec in specs])


def _on_task(design: Paper, task: TaskSpec, seeds: Seeds, launch: Launch) -> Result:
    session = Session()
    shared = replace(launch.options, profile=launch.options.profile or design.profile)
    experiments = [one for one in design.experiments if one.task in ("", session.task(task).name)]
    # On other data, the design is that of the paper's first task.
    experiments = experiments or [one for one in design.experiments if one.task == design.experiments[0].task]
    lines = [_line(session, experiment, task, seeds, shared) for experiment in experiments]
    announce(session, [job for line in lines for job in line.jobs], elsewhere=launch.cluster is not None)
    for line in lines:
        try:
            line.plans = [session.plan(job) for job in line.jobs]
        except Unfit as error:
            line.not_run = error.reason
        except OverBudget as error:
            if shared.budget:
                raise
            line.not_run = f"this data allows --gold {error.largest} at most"
    if not any(line.plans for line in lines[1:]):
        raise Unfit(design.name, session.task(task).name, lines[1].not_run)
    plans = list({plan.path: plan for line in lines for plan in line.plans}.values())
    notices = _notices(design, plans)
    say("\n".join(notices))
    if launch.dry_run:
        return dry_run(plans)
    records, failures = carry_out(plans, launch.jobs, launch.cluster)
    by_key = {record.key: record for record in records}
    for line in (line for line in lines if line.plans):
        finished = [by_key[plan.key] for plan in line.plans if plan.key in by_key]
        line.row, line.not_run = (make_row(finished), "") if finished else (None, "it failed")

    reference = lines[0].row
    blocks: list[Block] = [sections.heading(Table(Conditions.of(reference.first), [reference]))] if reference else []
    blocks += [Text(f"{design.citation}. {design.note}"), *map(Text, notices)]
    for title, alike in grouped(lines, lambda line: line.experiment.table).items():
        blocks += _table_blocks(title, alike, reference)
    if reference and reference.interval and reference.summary.replicates == 1:
        blocks.append(Text(sections.ONE_SEED))
    values = {
        "paper": design.name,
        "task": plans[0].task.name,
        "other_data": plans[0].task.name not in design.task.split(","),
        "notices": notices,
        "experiments": [_as_json(line) for line in lines],
        "runs": [record.model_dump(mode="json") for record in records],
        "failed": [failure.as_json() for failure in failures],
    }
    return Result(values, [*blocks, *failure_blocks(failures)])
