"""Methods joined by `+`: which of them go together, and what they read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path

from bench.data.task import Task
from bench.exceptions import InputError
from bench.records.record import Record
from bench.runs import plugins
from bench.runs.method_source import source_digest, source_digests
from bench.runs.resolution import Resolved, resolve
from bench.settings import PARTS, SHARED, MethodSettings, Settings, Values
from bench.storage import digest
from bench.training.label_model import LabelModel
from bench.training.learner import Learner
from bench.training.method import Kind, Method, overrides

MethodSpec = str | Path | type[Method]

_OF_THE_LOOP = {
    "losses": "adds a loss",
    "views": "trains on views",
    "epoch_views": "trains on views",
    "later_stages": "goes on training a trained model",
    "validation": "chooses an epoch",
}
_OF_THE_DATA = ("adapt", "training_set")


def _with_label_model(classes: tuple[type[Method], ...]) -> tuple[type[Method], ...]:
    models = [method for method in classes if issubclass(method, LabelModel)]
    if len(models) > 1:
        raise InputError(f"{models[0].name} and {models[1].name} are both label models. Keep one.")
    for place, method in enumerate(classes):
        if method.follows and not models:
            return (*classes[:place], plugins.find(Method, method.follows), *classes[place:])
        if method.follows and models[0] not in classes[:place]:
            raise InputError(f"{method.name} follows a label model. Write {models[0].name}+{method.name}.")
    return classes


def _why_gradients(method: type[Method]) -> str | None:
    if method.needs.gradients is False:
        return None
    otherwise = "changes what a training step holds" if method.needs.gradients else None
    return next((what for hook, what in _OF_THE_LOOP.items() if overrides(method, hook)), otherwise)


def _clash_with_learner(learner: type[Learner], other: type[Method]) -> str | None:
    if issubclass(other, Learner):
        return f"{learner.name} and {other.name} are both learners. Keep one."
    if learner.follows:
        trains = any(overrides(other, hook) for hook in (*_OF_THE_LOOP, *_OF_THE_DATA))
        if issubclass(other, LabelModel) or (overrides(other, "decode") and not trains):
            return None
        return f"{learner.name} trains no model of the text, so {other.name} cannot join it. Run them apart."
    if what := _why_gradients(other):
        return f"{other.name} {what}, which needs the network's gradients, and {learner.name} has none. Drop one."
    if overrides(other, "adapt") and "encoder" not in (learner.needs.settings or ()):
        return f"{other.name} changes the encoder, and {learner.name} does not read it. Drop one."
    return None


def _clash(classes: Sequence[type[Method]]) -> str | None:
    if len({method.name for method in classes}) < len(classes):
        return "it names a method twice. Name each once."
    teachers = [m.name for m in classes if m.needs.votes and overrides(m, "training_set") and not m.follows]
    if len(teachers) > 1:
        return f"{teachers[0]} and {teachers[1]} would both label the training documents. Keep one."
    decoders = [method.name for method in classes if overrides(method, "decode")]
    if len(decoders) > 1:
        return f"{decoders[0]} and {decoders[1]} both decode. Keep one."
    pairs = ((m, other) for m in classes if issubclass(m, Learner) for other in classes if other is not m)
    return next(filter(None, (_clash_with_learner(*pair) for pair in pairs)), None)


@dataclass(frozen=True)
class Composition:
    """The classes that a `--method` names, in order."""

    classes: tuple[type[Method], ...]

    @classmethod
    def parse(cls, spec: MethodSpec) -> "Composition":
        if isinstance(spec, type):
            if not spec.name.isidentifier():
                raise InputError(f"{spec.__name__} needs a `name` of letters, digits and underscores.")
            return cls(_with_label_model((spec,)))
        names = [str(spec)] if Path(spec).is_file() else [name.strip() for name in str(spec).split("+")]
        classes = _with_label_model(tuple(plugins.find(Method, name) for name in names))
        if clash := _clash(classes):
            raise InputError(f"{spec}: {clash}")
        return cls(classes)

    @property
    def name(self) -> str:
        return "+".join(method.name for method in self.classes)

    @property
    def learner(self) -> type[Learner] | None:
        """The learner that it names. None stands for the default one, the network."""
        return next((method for method in self.classes if issubclass(method, Learner)), None)

    @property
    def needs_encoder(self) -> bool:
        """Whether the encoder is found before the run. Otherwise it is found on demand, so a run can do without."""
        return self.learner is None or any("encoder" in (method.needs.settings or ()) for method in self.classes)

    @property
    def kind(self) -> Kind:
        kinds = {method.kind for method in self.classes}
        if "control" in kinds or any(m.needs.validation_labels or m.needs.hidden_codes for m in self.classes):
            return "control"
        supervises = any(overrides(m, hook) for m in self.classes if m.kind == "method" for hook in _OF_THE_DATA)
        if self.learner and not self.learner.follows and supervises:
            return "method"
        return "reference" if "reference" in kinds else "method" if "method" in kinds else "baseline"

    @property
    def reads_votes(self) -> bool:
        return any(method.needs.votes for method in self.classes)

    @property
    def reads_test_votes(self) -> bool:
        return any(method.needs.test_votes for method in self.classes)

    @property
    def pools(self) -> set[str]:
        return {pool for method in self.classes for pool in (*method.needs.pools, *method.needs.optional_pools)}

    @property
    def refits(self) -> bool:
        """Whether it may train on gold, and leaves the validation split to the engine."""
        if any(overrides(method, "validation") or method.needs.validation_labels for method in self.classes):
            return False
        if all(m.needs.gold or not issubclass(m, LabelModel | Learner) for m in self.classes):
            return True
        return any(m.needs.gold and overrides(m, h) for m in self.classes for h in ("training_set", "later_stages"))

    @cached_property
    def ignored(self) -> frozenset[str]:
        """The engine's settings that change nothing in it. The encoder's name still says which table it joins."""
        names = set() if self.refits else {"refit"}
        if not self.reads_votes:
            names.add("labellers")
        # A learner, or a method that trains the encoder, may read any setting unless it says otherwise.
        readers = [method for method in self.classes if method is self.learner or overrides(method, "adapt")]
        if self.learner and all(method.needs.settings is not None for method in readers):
            read = {part for method in self.classes for part in method.needs.settings or ()}
            names |= {name for part in PARTS.keys() - read for name in PARTS[part].model_fields} - {"encoder"}
        if self.learner and not self.learner.calibrated:
            names.add("calibration")
        return frozenset(names)

    def _source(self, digests: Iterable[str]) -> str:
        return digest([(method.name, method.version, code) for method, code in zip(self.classes, digests, strict=True)])

    @cached_property
    def source(self) -> str:
        return self._source(map(source_digest, self.classes))

    def made(self, record: Record) -> bool:
        """Whether its code is still that which made the record."""
        return record.method_source in map(self._source, product(*map(source_digests, self.classes)))

    @property
    def setting_names(self) -> set[str]:
        """The settings' names, bare and as `PART.NAME`."""
        parts: list[tuple[str, type[MethodSettings]]] = [
            (SHARED, Settings),
            *((method.name, method.Options) for method in self.classes),
        ]
        return {spelled for part, of in parts for name in of.model_fields for spelled in (name, f"{part}.{name}")}

    def resolve(self, task: Task, profile: str, flags: Values) -> Resolved:
        return resolve(self.classes, self.ignored, task, profile, flags)
