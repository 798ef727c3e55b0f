"""From what was asked to what will run. Everything that can be refused is refused here, before any training."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from bench import plugins
from bench.console import say
from bench.data.corpus import Corpus
from bench.data.documents import Document, fingerprint
from bench.data.pools import without_held_out
from bench.data.sources import DataFolder
from bench.data.splits import Split, cut_to_budget, make_split
from bench.data.task_file import OwnTask
from bench.data.text import prepare
from bench.exceptions import InputError, unknown
from bench.method import Method
from bench.model.hub import EncoderFiles, encoder_name, locate
from bench.settings import Settings, Value, Values, of_experiment, profile_settings
from bench.storage import derive_seed, digest, make_folder
from bench.studies.composition import Composition, MethodSpec, Resolved
from bench.studies.options import Options
from bench.task import Task

PROTOCOL = 1
"""Raise it when a change to the engine moves results, so that no older record is reused."""

TaskSpec = str | Path | type[Task]


class Unfit(InputError):
    """A method that cannot run on a task."""


@dataclass(frozen=True)
class Job:
    """One run, small enough to send to another process."""

    task: TaskSpec
    method: MethodSpec
    seed: int
    options: Options
    trials: int = 0
    """Above 0, its settings are tuned first."""
    save: Path | None = None
    predictions: Path | None = None


@dataclass(frozen=True)
class Plan:
    job: Job
    corpus: Corpus
    composition: Composition
    profile: str
    resolved: Resolved
    overridden: Mapping[str, Value]
    encoder: EncoderFiles | None
    pools: Mapping[str, str]
    """Name → fingerprint, of those that the method reads."""
    session: "Session" = field(repr=False)

    @property
    def task(self) -> Task:
        return self.corpus.task

    @property
    def study(self) -> str:
        return "tuned" if self.job.trials else "budget" if self.job.options.labels else "main"

    @property
    def encoder_name(self) -> str:
        return self.encoder.name if self.encoder else encoder_name(self.resolved.settings.encoder)

    @property
    def settings(self) -> dict[str, Value]:
        """As a record has them: with no local path."""
        return {**self.resolved.values, "encoder": self.encoder_name}

    @cached_property
    def _identity(self) -> str:
        """What tells this run from the others in a folder. Of one identity, only the newest record is kept."""
        job, corpus = self.job, self.corpus
        data = corpus.fingerprint, corpus.sample, asdict(self.task.schema), dict(self.pools), job.options.labels
        encoder = self.encoder_name, self.encoder and self.encoder.revision
        return digest(data, encoder, self.profile, dict(self.overridden), job.trials)

    @cached_property
    def key(self) -> str:
        """Equal for two runs exactly when one's record can stand for the other."""
        task = self.task
        declared = task.name, task.version, task.hides_codes, task.wrong_rules
        mappings = [dict(mapping) for mapping in (task.levels, task.speakers, task.markers)]
        return digest(
            PROTOCOL,
            self._identity,
            declared,
            mappings,
            of_experiment(self.settings),
            self.composition.source,
            self.job.seed,
        )

    @property
    def path(self) -> Path:
        name = f"{self.composition.name}-seed{self.job.seed}-{self._identity[:8]}.json"
        return self.job.options.results / self.task.name / name

    @property
    def title(self) -> str:
        changes = {**self.overridden, **({"labels": self.job.options.labels} if self.job.options.labels else {})}
        changes |= {"encoder": self.encoder_name} if len(self.session.encoders) > 1 else {}
        variant = "".join(f" {name}={value}" for name, value in changes.items())
        return f"{self.composition.name}{variant} on {self.task.name}, seed {self.job.seed}"

    def with_settings(self, values: Values) -> "Plan":
        """The same run at a trial's settings."""
        flags = {**self.job.options.settings, **values}
        return replace(self, resolved=self.composition.resolve(self.task, self.profile, flags))

    def split(self, documents: Sequence[Document] | None = None) -> Split:
        """Of the documents as read, or of their prepared forms."""
        task, seed, codes = self.task, self.job.seed, bool(self.task.schema.codes)
        split = make_split(documents or self.corpus.documents, self.corpus.folds, seed, codes, task.hides_codes)
        if self.job.options.labels:
            split = cut_to_budget(split, self.job.options.labels, seed, codes)
        noise = self.resolved.settings.label_noise
        return replace(split, uncoded=_with_noise(split.uncoded, task.schema.labels, noise, seed)) if noise else split


def _with_noise(documents: Sequence[Document], labels: Sequence[str], share: float, seed: int) -> tuple[Document, ...]:
    draw = random.Random(derive_seed(seed, "label noise"))
    labelled = [i for i, document in enumerate(documents) if document.label]
    changed = list(documents)
    for i in draw.sample(labelled, round(share * len(labelled))):
        changed[i] = replace(
            documents[i], label=draw.choice([label for label in labels if label != documents[i].label])
        )
    return tuple(changed)


class Session:
    """Reads each task, plug-in and pool once for all the jobs of one command."""

    def __init__(self) -> None:
        self.encoders: set[str] = set()
        self._tasks: dict[TaskSpec, Task] = {}
        self._compositions: dict[MethodSpec, Composition] = {}
        self._corpora: dict[tuple[TaskSpec, str], Corpus] = {}
        self._fingerprints: dict[tuple[Corpus, str], str] = {}
        self._kept: dict[tuple[Corpus, str, int | None], list[Document]] = {}
        self._prepared: dict[tuple[Corpus, str], list[Document]] = {}

    def task(self, spec: TaskSpec) -> Task:
        if spec not in self._tasks:
            self._tasks[spec] = plugins.load_task(spec)
        return self._tasks[spec]

    def composition(self, spec: MethodSpec) -> Composition:
        if spec not in self._compositions:
            self._compositions[spec] = Composition.parse(spec)
        return self._compositions[spec]

    def corpus(self, spec: TaskSpec, options: Options) -> Corpus:
        key = spec, repr((options.data, options.sample, options.pools))
        if key not in self._corpora:
            task, data = self.task(spec), DataFolder(options.data)
            data.sample &= not isinstance(task, OwnTask)  # it names its own files
            self._corpora[key] = Corpus(task, data, options.sample, options.pools)
        return self._corpora[key]

    def prepared(self, corpus: Corpus, settings: Settings) -> list[Document]:
        key = corpus, digest(settings.cleaning, settings.apostrophes, settings.passage_words)
        if key not in self._prepared:
            self._prepared[key] = [prepare(d, settings, not corpus.task.schema.codes) for d in corpus.documents]
        return self._prepared[key]

    def profile(self, spec: TaskSpec, options: Options) -> str:
        real_restricted = self.task(spec).restricted and not (options.sample or DataFolder(options.data).sample)
        return options.profile or ("paper" if real_restricted else "light")

    def plan(self, job: Job) -> Plan:
        task, composition, options = self.task(job.task), self.composition(job.method), job.options
        profile = self.profile(job.task, options)
        resolved = composition.resolve(task, profile, options.settings)
        defaults = of_experiment(composition.resolve(task, profile, {}).values)
        reason = resolved.why_not(task, {*task.pools, *options.pools})
        if reason is None:
            corpus = self.corpus(job.task, options)
            pools = self._pools(corpus, resolved.methods)
            for name in pools:
                self.pool(corpus, name, job.seed)
            # A search leaves alone what the user has fixed, even at its default.
            searched = {name for m in resolved.methods if job.trials for name in m.ranges(resolved.settings)}
            fixed, values = searched & options.settings.keys(), of_experiment(resolved.values)
            changed = {name: value for name, value in values.items() if value != defaults[name] or name in fixed}
            changed.pop("encoder", None)
            plan = Plan(job, corpus, composition, profile, resolved, changed, None, pools, self)
            reason = _unmet_by_data(plan)
        if reason is not None:
            raise Unfit(f"{composition.name} cannot run on {task.name}: {reason}.")
        make_folder(options.results, "name another with --results")
        encoder = locate(resolved.settings.encoder, DataFolder(options.data)) if composition.trains else None
        self.encoders.add(encoder_name(resolved.settings.encoder))
        return replace(plan, encoder=encoder)

    def pool(self, corpus: Corpus, name: str, seed: int) -> list[Document]:
        """A pool, less the people and texts that this seed holds out."""
        split = corpus.split(seed)
        if (key := (corpus, name, split.fold)) not in self._kept:
            self._kept[key] = without_held_out(corpus.pool(name), (*split.validation, *split.test))
        if not self._kept[key]:
            raise InputError(f"All of the pool '{name}' is also in validation or test. Give it other text.")
        return self._kept[key]

    def _pools(self, corpus: Corpus, methods: Sequence[Method]) -> dict[str, str]:
        states, declared = corpus.pools, corpus.task.pools
        # A pool that the user's own task names must be there; a data set's optional file need not.
        optional = [name for name in states if states[name] != "absent" or declared[name] is None]
        names = [n for m in methods for n in (*m.needs.pools, *filter(optional.__contains__, m.needs.optional_pools))]
        for name in names:
            if (corpus, name) not in self._fingerprints:
                self._fingerprints[corpus, name] = fingerprint(corpus.pool(name))
        return {name: self._fingerprints[corpus, name] for name in names}

    def plan_all(self, jobs: Sequence[Job], skip_unfit: bool = False) -> list[Plan]:
        """A pair that cannot run is passed over with its reason, unless that leaves its method or task nothing."""
        self.check_names(jobs)
        plans: list[Plan] = []
        unfit: dict[tuple[TaskSpec, MethodSpec], Unfit] = {}
        for job in jobs:
            try:
                plans.append(self.plan(job))
            except Unfit as error:
                unfit[job.task, job.method] = error
        running = {spec for plan in plans for spec in (plan.job.task, plan.job.method)}
        for pair, error_ in unfit.items():
            if not plans or not (skip_unfit or running.issuperset(pair)):
                raise error_
        for reason in unfit.values():
            say(f"Skipped: {reason}")
        return list({plan.path: plan for plan in plans}.values())

    def check_names(self, jobs: Sequence[Job]) -> None:
        compositions = [self.composition(spec) for spec in dict.fromkeys(job.method for job in jobs)]
        tasks = [self.task(spec) for spec in dict.fromkeys(job.task for job in jobs)]
        installed = Composition(tuple(plugins.registry(Method).classes.values()))
        settings = {name for composition in compositions for name in composition.setting_names}
        methods = [method for composition in (*compositions, installed) for method in composition.classes]
        pools = {pool for method in methods for pool in (*method.needs.pools, *method.needs.optional_pools)}
        for job in jobs:
            profile_settings(job.options.profile or "light", False)
            for name in job.options.settings.keys() - settings:
                owners = [method.name for method in installed.classes if name in method.Options.model_fields]
                if owners:
                    raise InputError(f"No chosen method has the setting '{name}'. It belongs to {', '.join(owners)}.")
                raise InputError(unknown("setting", name, settings))
            for name in job.options.pools.keys() - pools:
                raise InputError(unknown("pool", name, pools))
        for task in tasks:
            self.check_task_names(task, methods)

    @staticmethod
    def check_task_names(task: Task, methods: Sequence[type[Method]]) -> None:
        """A task's settings and pools are for methods, so a mistyped one would simply go unused."""
        known = Composition((*methods, *plugins.registry(Method).classes.values()))
        pools = {pool for method in known.classes for pool in (*method.needs.pools, *method.needs.optional_pools)}
        for name in task.settings("light").keys() - known.setting_names:
            raise InputError(f"{task.name}: {unknown('setting', name, known.setting_names)}")
        # A plug-in that is not loaded may read another pool, so only a near miss is refused.
        for name in (name for name in task.pools.keys() - pools if get_close_matches(name, pools, cutoff=0.8)):
            raise InputError(f"{task.name}: {unknown('pool', name, pools)}")


def _unmet_by_data(plan: Plan) -> str | None:
    split, needs = plan.split(), [method.needs for method in plan.resolved.methods]
    has_e = any(document.label for document in split.uncoded)
    if not split.train:
        return "no gold document is left to train on"
    if not has_e and (plan.resolved.settings.label_noise or any(need.uncoded for need in needs)):
        return "it needs training documents with a label and no codes"
    if any(need.labels for need in needs) and not (has_e or any(document.label for document in split.train)):
        return "no training document has a label"
    people = {document.id for document in (*split.train, *split.uncoded) if document.label}
    for name in (name for need in needs if need.pools_of_same_people for name in need.pools):
        if people.isdisjoint(document.id for document in plan.corpus.pool(name)):
            return f"no `document` of the pool '{name}' is the id of a labelled training document"
    if not split.uncoded and any(n.unlabelled_text and plan.pools.keys().isdisjoint(n.optional_pools) for n in needs):
        return "it needs unlabelled text (give some with --pool unlabelled=FILE)"
    return None
