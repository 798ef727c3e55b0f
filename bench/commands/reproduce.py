"""`bench reproduce`: every experiment of a paper, with our figures beside the published ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from bench.commands.sweep import dry_run, failure_blocks
from bench.data.budgets import Budget, OverBudget
from bench.display.blocks import Block, Grid, Text
from bench.display.console import say
from bench.display.result import Result, joined, keeps_warnings
from bench.grouping import grouped
from bench.paper import Experiment, Paper
from bench.reporting import sections
from bench.reporting.cells import count, span, with_sd
from bench.reporting.conditions import Conditions
from bench.reporting.rows import MethodRow, make_row
from bench.reporting.tables import Table
from bench.runs import plugins
from bench.runs.jobs import announce, make_jobs, with_settings
from bench.runs.launch.options import Launch, SweepOptions
from bench.runs.launch.workers import carry_out
from bench.runs.options import Options, Seeds, as_list
from bench.runs.plan import Job, Plan, TaskSpec
from bench.runs.session import Session, Unfit, distinct
from bench.scoring.intervals import over_seeds
from bench.scoring.summary import Spread


@dataclass
class _Line:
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


def _line(session: Session, experiment: Experiment, task: TaskSpec, seeds: Seeds, options: Options) -> _Line:
    if "encoder" in experiment.settings and (options.profile == "light" or "encoder" in options.settings):
        return _Line(experiment, not_run="encoders are compared only under the paper profile, without --encoder")
    options = with_settings(options, **experiment.settings)
    if not options.budget:
        options = options.with_budget(Budget.parse(gold=experiment.gold))
    if experiment.epochs_share != 1:
        resolved = session.composition(experiment.method).resolve(
            session.task(task), options.profile or "", options.settings
        )
        options = with_settings(options, epochs=max(1, round(resolved.settings.epochs * experiment.epochs_share)))
    return _Line(experiment, make_jobs([experiment.method], [task], seeds, [options]))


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


def _notes(line: _Line) -> str:
    if line.row is None:
        return f"not run: {line.not_run}"
    return "; ".join(filter(None, [line.experiment.beside, *sections.remarks(line.row)]))


def _validation_blocks(title: str, lines: Sequence[_Line]) -> Iterator[Block]:
    def cells(line: _Line) -> tuple[str, str]:
        if not line.validation:
            return "", ""
        spread, interval = Spread.of(np.array(line.validation), None), over_seeds(line.validation).score_interval()
        return with_sd(spread.score, spread.sd), span(interval.low, interval.high)

    header = "Method", "Validation score ± sd", "95% interval, over seeds alone", "Notes"
    rows = [(line.experiment.name, *cells(line), _notes(line)) for line in lines]
    yield Grid(f"{title}, on validation data with shorter training", header, rows).without_empty_columns()


def _test_blocks(title: str, lines: Sequence[_Line], reference: MethodRow | None, metric: str) -> Iterator[Block]:
    rows = [line.row for line in lines if line.row]
    others = [row for row in rows if reference and (row.name, row.first.key) != (reference.name, reference.first.key)]
    comparisons = Table(Conditions.of(others[0].first), others).compared(metric, reference) if others else {}
    names = list(lines[0].experiment.published)

    def figure(line: _Line, name: str) -> str:
        ours = line.ours(name)
        if ours is None or line.row is None:
            return f"({line.experiment.figure(name)})"
        if name.startswith("violations/"):
            return f"{count(ours)} ({line.experiment.figure(name)})"
        return f"{ours:.3f}{'' if line.row.trained_for(name) else sections.UNTRAINED} ({line.experiment.figure(name)})"

    beside = [(line.experiment.name, *(figure(line, name) for name in names), _notes(line)) for line in lines]
    yield from sections.with_key(Grid(f"{title}: ours (published)", ("Method", *names, "Notes"), beside))
    if any(row.interval for row in rows):
        cells = [
            (line.experiment.name, *sections.score_cells(line.row, metric, comparisons)) for line in lines if line.row
        ]
        against = f", with differences from {reference.name}" if reference else ""
        yield Grid(f"{title}: ours{against}", sections.score_header(metric), cells).without_empty_columns()


def _as_json(line: _Line) -> Mapping[str, Any]:
    experiment = line.experiment
    return {
        "table": experiment.table,
        "beside": experiment.beside,
        "method": experiment.method,
        "settings": dict(experiment.settings),
        "published": dict(experiment.published),
        "ours": {name: line.ours(name) for name in experiment.published},
        "validation": over_seeds(line.validation).value if line.validation else None,
        "not_run": line.not_run or None,
    }


@keeps_warnings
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
    plans = distinct(plan for line in lines for plan in line.plans)
    notices = _notices(design, plans)
    say("\n".join(notices))
    if launch.dry_run:
        return dry_run(plans)
    records, failures = carry_out(plans, launch.jobs, launch.cluster)
    by_key = {record.key: record for record in records}
    for line in (line for line in lines if line.plans):
        finished = [by_key[plan.key] for plan in line.plans if plan.key in by_key]
        line.row, line.not_run = (make_row(finished), "") if finished else (None, "it failed")

    reference, metric = lines[0].row, plans[0].task.schema.metric
    blocks: list[Block] = [sections.heading(Table(Conditions.of(reference.first), [reference]))] if reference else []
    blocks += [Text(f"{design.citation}. {design.note}"), *map(Text, notices)]
    for title, alike in grouped(lines, lambda line: line.experiment.table).items():
        on_validation = alike[0].experiment.on_validation
        blocks += _validation_blocks(title, alike) if on_validation else _test_blocks(title, alike, reference, metric)
        reuse = (
            value for line in alike if line.row for name, value in line.row.notes.items() if name.startswith("uses")
        )
        if on_validation and max(reuse, default=0) > 1:
            blocks.append(
                Text("Where each text is used more than once, the sweep measures weight rather than new data.")
            )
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
