"""`bench run`: train, test and record."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

from bench.commands._arguments import checked
from bench.commands._cards import write_cards
from bench.data.sources import DataFolder
from bench.display.blocks import Text
from bench.display.console import is_main_process, say
from bench.display.result import Result, keeps_warnings
from bench.exceptions import InputError
from bench.records.model_folder import SavedTask, prepare_target
from bench.records.prediction_tables import NOT_CLINICAL, PREDICTIONS
from bench.reporting.overall import result_of
from bench.runs.execution import execute
from bench.runs.jobs import Methods, Tasks, announce, make_jobs, method_specs
from bench.runs.options import Location, Options, RunOptions, Seeds
from bench.runs.plan import Job, Plan
from bench.runs.session import Session

_DEFAULT_PREDICTIONS = Path("predictions")


def _absent_data(session: Session, job: Job) -> str | None:
    """How to get a restricted task's data, where it is nowhere and the user named no folder."""
    task = session.task(job.task)
    if job.options.sample or job.options.data or not (task.restricted and task.source):
        return None
    if DataFolder().find(task.source):
        return None
    return (
        f"There is no {task.source.name} data on this machine, so {task.name} runs on its synthetic sample. For the "
        f"real data, name its folder with --data. {task.source.terms}"
    )


def _unscored(plan: Plan) -> bool:
    return not any(document.has_gold for document in plan.corpus.split(plan.job.seed).test)


def _with_outputs(
    plan: Plan, save: Location | None, predictions: Location | None, several_tasks: bool, overwrite: bool
) -> Plan:
    """Where test labels are withheld, the predictions are the result, so they are written unasked."""
    job, method, seed = plan.job, plan.composition.name, f"seed-{plan.job.seed}"
    if save is not None:
        folder = Path(save).expanduser() / (plan.task.name if several_tasks else "") / method / seed
        task = SavedTask(plan.task.name, plan.corpus.sample, plan.task.schema, plan.task.origins)
        prepare_target(folder, task, overwrite)
        job = replace(job, save=folder)
    if predictions is not None or _unscored(plan):
        table = Path(predictions or _DEFAULT_PREDICTIONS).expanduser() / plan.task.name / method / f"{seed}.csv"
        PREDICTIONS.prepare(table, overwrite, "--predictions")
        job = replace(job, predictions=table)
    return replace(plan, job=job)


@keeps_warnings
@checked
def run(
    method: Methods,
    task: Tasks,
    *,
    seeds: Seeds = None,
    predictions: Location | None = None,
    save: Location | None = None,
    overwrite: bool = False,
    verbose: bool = False,
    **options: Unpack[RunOptions],
) -> Result:
    """Runs each method on each task for each seed. Finished runs are reused, and unfinished ones continued."""
    session, (methods, every) = Session(), method_specs(method)
    jobs = make_jobs(methods, task, seeds, [Options.of(**options)])
    absent = {job.task: notice for job in jobs if (notice := _absent_data(session, job))}
    jobs = [replace(job, options=replace(job.options, sample=True)) if job.task in absent else job for job in jobs]
    announce(session, jobs)
    for notice in absent.values():
        say(notice, style="yellow")
    several = len({job.task for job in jobs}) > 1
    plans = [_with_outputs(plan, save, predictions, several, overwrite) for plan in session.plan_all(jobs, every)]
    written = [path for plan in plans for path in (plan.job.save, plan.job.predictions) if path]
    if len(set(written)) < len(written):
        raise InputError("These rows would share a folder of models or predictions. Run one: --set labellers=NAME.")
    records = [execute(plan) for plan in plans]
    closing = list(absent.values())
    if folders := dict.fromkeys(str(plan.job.predictions.parent) for plan in plans if plan.job.predictions):
        closing.append(f"Test predictions are in {', '.join(folders)}. {NOT_CLINICAL}")
    if save is not None:
        if is_main_process():
            write_cards([plan.job.save for plan in plans if plan.job.save])
        closing.append(f"The models are in {save}, each with a model card.")
    return result_of(records, map(Text, closing), verbose)
