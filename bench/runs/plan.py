"""One run, as asked for and as planned, and the key under which its record is reused."""

import os
import random
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

from bench.data.budgets import Budget, Choose, OverBudget
from bench.data.corpus import Corpus
from bench.data.documents import Document
from bench.data.labellers import chosen_labellers
from bench.data.sources import DataFolder
from bench.data.splits import Split, make_split
from bench.data.task import Task
from bench.model.files import EncoderFiles
from bench.model.hub import encoder_name, locate
from bench.runs.composition import Composition, MethodSpec
from bench.runs.materials import Materials
from bench.runs.method_source import source_digest
from bench.runs.options import Options
from bench.runs.resolution import Resolved
from bench.runs.zero_shot import Describer
from bench.settings import Value, Values, distinctive, of_experiment
from bench.storage import derive_seed, digest, file_digest
from bench.training.selector import Selector

PROTOCOL = 4
"""Raise it when a change to the engine moves results, so that no older record is reused."""

_FEW_FOR_EACH_CLASS = 5
_SELECT = ("select", "shared.select")
TaskSpec = str | Path | type[Task]


def declaration(task: Task, profile: str) -> str:
    """A digest of what a task tells a method, apart from its documents and its schema."""
    mappings = task.codebook, task.levels, task.speakers, task.markers, of_experiment(task.settings(profile))
    return digest(task.version, task.hides_codes, task.single_sentences, task.wrong_rules, list(map(dict, mappings)))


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
    """None for a method that is not known to need one."""
    pools: Mapping[str, str]
    """Name → fingerprint, of those that the method reads."""
    materials: Materials = field(repr=False)
    describers: Mapping[str, Describer] = field(default_factory=dict)
    """Labeller → its encoder, for those with `descriptions` whose votes the method reads."""
    selector: type[Selector] | None = None

    @property
    def task(self) -> Task:
        return self.corpus.task

    @property
    def budget(self) -> Budget:
        return self.job.options.budget or Budget(gold=self.task.default_gold)

    @property
    def prepared(self) -> list[Document]:
        return self.materials.prepared(self.corpus, self.resolved.settings)

    @property
    def labellers(self) -> list[str]:
        """The labellers whose votes it reads: declared ones, and perhaps the crowd."""
        if not self.composition.reads_votes:
            return []
        return chosen_labellers(self.resolved.settings.labellers, self.task.labellers, self.task.crowd)

    @property
    def code_votes(self) -> str | None:
        """A digest of the votes on codes, if it reads any."""
        return self.corpus.code_votes if self.composition.reads_votes else None

    def find_encoder(self) -> EncoderFiles:
        return self.encoder or locate(self.resolved.settings.encoder, DataFolder(self.job.options.data))

    @property
    def encoder_name(self) -> str:
        return self.encoder.name if self.encoder else encoder_name(self.resolved.settings.encoder)

    @property
    def settings(self) -> dict[str, Value]:
        """The settings as a record has them, with no local path."""
        return self.without_path({**self.resolved.values, "encoder": self.encoder_name})

    def without_path(self, values: Values) -> dict[str, Value]:
        """The same values, in which a selector that was given by its file goes by its name."""
        spec = self.resolved.settings.select
        return {**values, **{n: self.selector.name for n in _SELECT if self.selector and values.get(n) == spec}}

    @cached_property
    def _identity(self) -> str:
        """What tells this run from the others in a folder. Of one identity, only the newest record is kept."""
        job, corpus = self.job, self.corpus
        data = corpus.fingerprint, corpus.sample, self.task.schema.declared(), dict(self.pools), self.budget.labels
        encoder = self.encoder_name, self.encoder and self.encoder.revision
        return digest(PROTOCOL, data, encoder, self.profile, dict(self.overridden), job.trials, self.budget.gold)

    @cached_property
    def key(self) -> str:
        """A digest that is equal for two runs exactly when one's record can stand for the other."""
        values = [value for method in self.resolved.methods for value in method.options.model_dump().values()]
        paths = [os.path.expanduser(value) for value in values if isinstance(value, str)]  # noqa: PTH111
        return digest(
            self._identity,
            self.task.name,
            declaration(self.task, self.profile),
            self.corpus.folds,
            [file_digest(Path(path)) for path in paths if os.path.isfile(path)],  # noqa: PTH113, such as a lexicon
            distinctive(self.settings),
            metadata.version("sentencex"),  # its versions split sentences differently
            self.composition.source,
            {name: (one.files.revision, asdict(one.reading)) for name, one in self.describers.items()},
            self.code_votes,
            self.selector and source_digest(self.selector),
            self.job.seed,
        )

    @property
    def path(self) -> Path:
        name = f"{self.composition.name}-seed{self.job.seed}-{self._identity[:8]}.json"
        return self.job.options.results / self.task.name / name

    @property
    def title(self) -> str:
        changes = {**self.overridden, **self.budget.flags}
        if "encoder" in self.job.options.settings:
            changes["encoder"] = self.encoder_name
        variant = "".join(f" {name}={value}" for name, value in changes.items())
        return f"{self.composition.name}{variant} on {self.task.name}, seed {self.job.seed}"

    @property
    def description(self) -> dict[str, Any]:
        """The fields by which its record says what ran."""
        is_main = self.budget == Budget(gold=self.task.default_gold)
        return {
            "task": self.task.name,
            "task_version": self.task.version,
            "method": self.composition.name,
            "method_source": self.composition.source,
            "kind": self.composition.kind,
            "seed": self.job.seed,
            "fold": self.corpus.split(self.job.seed).fold,
            "profile": self.profile,
            "study": "tuned" if self.job.trials else "main" if is_main else "budget",
            **asdict(self.budget),
            "overridden": dict(self.overridden),
            "sample": self.corpus.sample,
            "fingerprint": self.corpus.fingerprint,
            "pools": dict(self.pools),
            "protocol": PROTOCOL,
        }

    @cached_property
    def _scarce_gold(self) -> bool:
        """Whether so few documents have a label that they do not tell how common each class is. Votes would.

        The first seed decides for all, since seeds with different settings make neither one row nor one model.
        """
        schema = self.task.schema
        if schema.segment_heads or self.composition.reads_votes:
            return False
        try:
            split = self.materials.split(self.corpus, self.budget, 0)
        except OverBudget:  # it may fit only the seeds that run
            split = self.corpus.split(0)
        return sum(map(schema.is_gold, (*split.train, *split.validation))) < _FEW_FOR_EACH_CLASS * len(schema.labels)

    def resolve(self, flags: Values) -> Resolved:
        """The settings that these flags give on this run's data."""
        return self.composition.resolve(self.task, self.profile, flags, self._scarce_gold)

    def with_settings(self, values: Values) -> "Plan":
        """The same run at a trial's settings."""
        return replace(self, resolved=self.resolve({**self.job.options.settings, **values}))

    def split(self, documents: Sequence[Document] | None = None, choose: Choose | None = None) -> Split:
        """The split of the corpus, or of its prepared `documents`. Without `choose`, a selector is not asked yet."""
        task, seed = self.task, self.job.seed
        if documents:
            whole = make_split(documents, self.corpus.folds, seed, task.schema, task.hides_codes)
            split = self.budget.cut(whole, seed, task.schema, choose)
        else:
            split = self.materials.split(self.corpus, self.budget, seed)
        noise = self.resolved.settings.label_noise
        return replace(split, uncoded=_with_noise(split.uncoded, task.schema.labels, noise, seed)) if noise else split


def _with_noise(documents: Sequence[Document], labels: Sequence[str], share: float, seed: int) -> tuple[Document, ...]:
    draw = random.Random(derive_seed(seed, "label noise"))
    labelled = [i for i, document in enumerate(documents) if document.label]
    changed = list(documents)
    for i in draw.sample(labelled, round(share * len(labelled))):
        others = [label for label in labels if label != documents[i].label]
        changed[i] = replace(documents[i], label=draw.choice(others))
    return tuple(changed)
