"""From what was asked to what will run. Everything that can be refused is refused here, before any training."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import cache
from typing import Any

from bench.data.budgets import OverBudget
from bench.data.corpus import Corpus
from bench.data.sources import DataFolder
from bench.data.task import Task
from bench.data.task_file import OwnTask
from bench.data.wrench import WrenchFolder
from bench.display.console import say, warn
from bench.exceptions import InputError, unknown
from bench.model.files import EncoderFiles
from bench.model.hub import locate
from bench.model.int8 import require_runtime
from bench.profiles import profile_settings
from bench.runs import plugins
from bench.runs.composition import Composition, MethodSpec
from bench.runs.materials import Materials
from bench.runs.options import Options
from bench.runs.plan import Job, Plan, TaskSpec
from bench.runs.requirements import run_warnings, unmet_by_data, unmet_by_task
from bench.runs.zero_shot import described, describers_of
from bench.settings import STRATIFIED, Value
from bench.storage import make_folder
from bench.training.method import Method
from bench.training.selector import Selector


class Unfit(InputError):
    """A method that cannot run on a task."""

    def __init__(self, method: str, task: str, reason: str) -> None:
        super().__init__(f"{method} cannot run on {task}: {reason}.")
        self.reason = reason


@cache
def _built_in_sample(name: str) -> Corpus:
    """A built-in task's sample. It never changes, so a process writes and reads it once."""
    return Corpus(plugins.load_task(name), DataFolder(), True, {})


def _overridden(plan: Plan) -> dict[str, Value]:
    """The settings that the user has changed, which stand in the row's name. Those that they imply do not."""
    job, resolved = plan.job, plan.resolved
    named = {name: name.rpartition(".")[2] for name in job.options.settings}
    changed: dict[str, Value] = {}
    for names in ({"fine_tune"}, {*named.values()}):
        rest = resolved.changes(plan.resolve(changed))
        changed |= {name: value for name, value in rest.items() if name.rpartition(".")[2] in names}
    if job.trials:  # a search leaves alone what the user has fixed, even at its default
        values, ranges = resolved.values, resolved.ranges
        changed |= {name: values.get(name, values[plain]) for name, plain in named.items() if plain in ranges}
    changed |= resolved.changes(plan.resolve(changed))  # what those do not bring by themselves
    changed.pop("encoder", None)
    return changed


class Session:
    """Reads each task, plug-in and pool once for all the jobs of one command."""

    def __init__(self) -> None:
        self.materials = Materials()
        self.task: Callable[[Any], Task] = cache(plugins.load_task)
        self.composition: Callable[[Any], Composition] = cache(Composition.parse)
        self._corpora: dict[tuple[TaskSpec, str], Corpus] = {}

    def corpus(self, spec: TaskSpec, options: Options) -> Corpus:
        key = spec, repr((options.data, options.sample, options.pools))
        if key not in self._corpora:
            if isinstance(task := self.task(spec), WrenchFolder):
                say(task.scoring)
            if options.sample and not options.pools and spec == task.name and plugins.is_built_in(type(task)):
                self._corpora[key] = _built_in_sample(task.name)
            else:
                self._corpora[key] = self._read(task, options, needs_gold=True)
        return self._corpora[key]

    def corpus_to_check(self, spec: TaskSpec, options: Options, lists_leaks: bool = False) -> Corpus:
        """The corpus for `bench data check`. A user's task may have no gold yet, or too few sheets of it."""
        if not isinstance(task := self.task(spec), OwnTask):
            return self.corpus(spec, options)
        corpus = self._read(task, options, needs_gold=False)
        try:
            corpus.require_gold()
        except InputError as error:
            has_all_gold = not task.gold_may_come and any(map(task.schema.is_gold, corpus.documents))
            if has_all_gold and not (lists_leaks and corpus.leaks):
                raise
            warn(f"It cannot be run yet. {error}")
        return corpus

    @staticmethod
    def _read(task: Task, options: Options, needs_gold: bool) -> Corpus:
        data = DataFolder(options.data)
        data.sample &= not isinstance(task, OwnTask | WrenchFolder)  # it names its own files
        return Corpus(task, data, options.sample, options.pools, needs_gold)

    def unfinished_corpus(self, spec: TaskSpec, options: Options, votes: bool) -> Corpus:
        """The corpus for the commands that come before a run: the gold, and a file of votes, may be still to come."""
        if isinstance(task := self.task(spec), OwnTask):
            task.before_gold(votes)
        return self._read(task, options, needs_gold=False)

    def profile(self, spec: TaskSpec, options: Options) -> str:
        real_restricted = self.task(spec).restricted and not (options.sample or DataFolder(options.data).sample)
        return options.profile or ("paper" if real_restricted else "light")

    def plan(self, job: Job, encoder: EncoderFiles | None = None) -> Plan:
        """`encoder` takes the place of the one that the settings name."""
        task, composition, options = self.task(job.task), self.composition(job.method), job.options
        profile = self.profile(job.task, options)
        resolved = composition.resolve(task, profile, options.settings)
        settings, data = resolved.settings, DataFolder(options.data)
        if settings.precision == "int8":
            if settings.fine_tune and "fine_tune" not in resolved.ignored:
                raise InputError("precision=int8 is for a frozen encoder, and this run trains it. Use precision=auto.")
            require_runtime()
        if reason := unmet_by_task(resolved.methods, task, {*task.pools, *options.pools}, options.budget is not None):
            raise Unfit(composition.name, task.name, reason)
        corpus = self.corpus(job.task, options)
        pools = self._pools(corpus, resolved.methods, job.seed)
        selector = None if settings.select == STRATIFIED else plugins.find(Selector, settings.select)
        plan = Plan(job, corpus, composition, profile, resolved, {}, None, pools, self.materials, {}, selector)
        if selector and not plan.budget.gold:
            raise InputError(f"select={settings.select} chooses what a budget buys. Give one with --gold N.")
        if reason := next(unmet_by_data(plan), None):
            raise Unfit(composition.name, task.name, reason)
        make_folder(options.results, "name another with --results")
        # A sample must run with no download, and its scores mean nothing: there the run's own encoder serves.
        read = {name: labeller for name, labeller in task.labellers.items() if name in plan.labellers}
        own = encoder or locate(settings.encoder, data) if corpus.sample and described(read) else None
        describers = describers_of(read, data, own)
        encoder = encoder or (plan.find_encoder() if composition.needs_encoder else None)
        plan = replace(plan, resolved=plan.resolve(options.settings), encoder=encoder, describers=describers)
        return replace(plan, overridden=plan.without_path(_overridden(plan))) if options.settings else plan

    def _pools(self, corpus: Corpus, methods: Sequence[Method], seed: int) -> dict[str, str]:
        """The fingerprints of the pools that the methods read. It refuses one that the seed holds out whole."""
        # A pool that the user's own task names must be there; a data set's optional file need not.
        optional = [name for name, state in corpus.pools.items() if state != "absent" or corpus.is_own_pool(name)]
        names = [n for m in methods for n in (*m.needs.pools, *filter(optional.__contains__, m.needs.optional_pools))]
        return {n: self.materials.pool_fingerprint(corpus, n) for n in names if self.materials.pool(corpus, n, seed)}

    def plan_all(self, jobs: Sequence[Job], skip_unfit: bool = False) -> list[Plan]:
        """The jobs' plans. A pair that cannot run is skipped, unless that leaves its method or task nothing."""
        self.check_names(jobs)
        plans: list[Plan] = []
        unfit: dict[tuple[TaskSpec, MethodSpec, Value | None], Unfit] = {}
        too_large: list[OverBudget] = []
        for job in jobs:
            try:
                plans.append(self.plan(job))
            except OverBudget as error:
                too_large.append(error)
            except Unfit as error:
                unfit[job.task, job.method, job.options.settings.get("labellers")] = error
        if too_large:
            raise min(too_large, key=lambda error: error.largest)  # so that its advice fits every seed
        running = {spec for plan in plans for spec in (plan.job.task, plan.job.method)}
        for (task, method, _), refusal in unfit.items():
            if not plans or not (skip_unfit or running >= {task, method}):
                raise refusal
        for reason in dict.fromkeys(map(str, unfit.values())):
            say(f"Skipped: {reason}")
        for message in run_warnings(plans):
            warn(message)
        return list({plan.path: plan for plan in plans}.values())

    def check_names(self, jobs: Sequence[Job]) -> None:
        compositions = [self.composition(spec) for spec in dict.fromkeys(job.method for job in jobs)]
        tasks = [self.task(spec) for spec in dict.fromkeys(job.task for job in jobs)]
        installed = Composition(tuple(plugins.registry(Method).classes.values()))
        settings = {name for composition in compositions for name in composition.setting_names}
        methods = [method for composition in (*compositions, installed) for method in composition.classes]
        pools = Composition(tuple(methods)).pools
        for job in jobs:
            profile_settings(job.options.profile or "light", False)
            if strange := job.options.settings.keys() - settings:
                name = min(strange)
                owners = [method.name for method in installed.classes if name in method.Options.model_fields]
                if owners:
                    raise InputError(f"No chosen method has the setting '{name}'. It belongs to {', '.join(owners)}.")
                raise InputError(unknown("setting", name, (s for s in settings if ("." in s) == ("." in name))))
            if strange := job.options.pools.keys() - pools:
                raise InputError(unknown("pool", min(strange), pools))
        for task in tasks:
            self.check_task_names(task, methods)

    @staticmethod
    def check_task_names(task: Task, methods: Sequence[type[Method]]) -> None:
        """Refuses a task's mistyped setting or pool, which would otherwise simply go unused."""
        known = Composition((*methods, *plugins.registry(Method).classes.values()))
        pools = known.pools
        if strange := task.settings("light").keys() - known.setting_names:
            raise InputError(f"{task.name}: {unknown('setting', min(strange), known.setting_names)}")
        # A plug-in that is not loaded may read another pool, so only a near miss is refused.
        if near := [name for name in task.pools.keys() - pools if get_close_matches(name, pools, cutoff=0.8)]:
            raise InputError(f"{task.name}: {unknown('pool', min(near), pools)}")
