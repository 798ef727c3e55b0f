"""The runs behind the leaderboard."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from bench.data.budgets import Budget
from bench.exceptions import InputError
from bench.grouping import grouped
from bench.runs import plugins
from bench.runs.composition import MethodSpec
from bench.runs.jobs import announce, make_jobs, method_specs
from bench.runs.launch.workers import FailedRun, carry_out
from bench.runs.options import DEFAULT_TRIALS, Names, Options, as_list
from bench.runs.plan import Job, TaskSpec
from bench.runs.session import Session
from bench.studies import COSTLY, STUDIES, Study

SHARES = ("10%", "25%", "50%")
GOLD = (50, 100, 300)


def _variants(study: Study, options: Options) -> Iterator[Options]:
    for encoder, gold, select in product(study.encoders, study.gold, study.selectors):
        settings = {name: value for name, value in {"encoder": encoder, "select": select}.items() if value}
        yield replace(options, profile=study.profile, settings=settings, budget=Budget.parse(gold=gold))


def task_jobs(session: Session, spec: TaskSpec, method: Names | None, options: Options) -> Iterator[Job]:
    """One task's runs, the main table first. With no profile, they are those of every profile."""
    task, (methods, every) = session.task(spec), method_specs(method or "all")

    def among(names: Sequence[str]) -> list[MethodSpec]:
        wanted = {session.composition(name).name for name in names}
        return [m for m in methods if session.composition(m).name in wanted]

    if options.profile != "finetune" and not (every and options.profile == "paper"):
        costly, studied = among((*task.off_leaderboard, *COSTLY)) if every else [], among(task.studied_methods)
        yield from make_jobs([m for m in methods if m not in costly], spec, None, [options])
        yield from make_jobs(among(task.curve_methods), spec, None, (options.with_budget(Budget(gold=n)) for n in GOLD))
        yield from make_jobs(studied, spec, None, (options.with_budget(Budget(labels=share)) for share in SHARES))
        yield from (replace(job, trials=DEFAULT_TRIALS) for job in make_jobs(studied, spec, None, [options]))
    if options.profile in (None, "finetune"):
        chosen = methods if options.profile and not every else among(task.finetuned_methods)
        finetune = replace(options, profile="finetune").with_budget(Budget.parse(gold=task.finetuned_gold))
        yield from make_jobs(chosen, spec, None, [finetune])
    for study in STUDIES:
        if task.name in study.tasks and options.profile in (None, study.profile):
            chosen = list(study.methods) if every else among(study.methods)
            yield from make_jobs(chosen, spec, None, _variants(study, options))


def publish(task: Names | None, method: Names | None, options: Options, workers: int) -> list[FailedRun]:
    """Makes the missing records, the quick profile's first, so that an interrupted leaderboard has whole tables."""
    session, open_tasks = Session(), plugins.open_tasks()
    specs: list[TaskSpec] = list(as_list(task or open_tasks))
    if any(session.task(spec).name not in open_tasks for spec in specs):
        raise InputError(f"The leaderboard holds only installed tasks on open data: {', '.join(open_tasks)}.")
    jobs = [job for spec in specs for job in task_jobs(session, spec, method, options)]
    by_profile = grouped(jobs, lambda job: job.options.profile or "light")
    for alike in by_profile.values():
        announce(session, alike)
    jobs = [job for alike in by_profile.values() for job in alike]
    plans = session.plan_all(jobs, skip_unfit=method_specs(method or "all")[1] or not task)
    for corpus in {plan.corpus for plan in plans}:
        if corpus.sample or corpus.task.size not in (None, corpus.size):
            raise InputError(f"This is not the released data of {corpus.task.name}. Name its folder with --data.")
    return carry_out(plans, workers)[1]
