"""Methods joined by `+`: which of them go together, and what they read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations, product
from pathlib import Path

from bench.data.task import Task
from bench.exceptions import InputError
from bench.records.record import Record
from bench.runs import plugins
from bench.runs.method_source import source_digest, source_digests
from bench.runs.resolution import Resolved, resolve
from bench.settings import PARTS, SHARED, Settings, Values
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
_AT_MOST_ONE: dict[str, Callable[[type[Method]], bool]] = {
    "are both label models": lambda method: issubclass(method, LabelModel),
    "would both label the documents": lambda m: m.needs.votes and overrides(m, "training_set") and not m.follows,
    "both decode": lambda method: overrides(method, "decode"),
    "are both learners": lambda method: issubclass(method, Learner),
}


def _with_label_model(classes: tuple[type[Method], ...]) -> tuple[type[Method], ...]:
    models = [method for method in classes if issubclass(method, LabelModel)]
    for place, method in enumerate(classes):
        if method.follows and not models:
            return (*classes[:place], plugins.find(Method, method.follows), *classes[place:])
        if method.follows and models[0] not in classes[:place]:
            raise InputError(f"{method.name} follows a label model. Write {models[0].name}+{method.name}.")
    return classes


def _clashes(classes: Sequence[type[Method]]) -> Iterator[str]:
    """Why these methods cannot be joined."""
    if len({method.name for method in classes}) < len(classes):
        yield "it names a method twice. Name each once."
    for clash, fits in _AT_MOST_ONE.items():
        if len(names := [method.name for method in classes if fits(method)]) > 1:
            yield f"{names[0]} and {names[1]} {clash}. Keep one."
    for learner, other in (pair for pair in permutations(classes, 2) if issubclass(pair[0], Learner)):
        steps = [what for hook, what in _OF_THE_LOOP.items() if overrides(other, hook)]
        if learner.follows:
            trains = steps or any(overrides(other, hook) for hook in _OF_THE_DATA)
            if not issubclass(other, LabelModel) and (trains or not overrides(other, "decode")):
                yield f"{learner.name} trains no model of the text, so {other.name} cannot join it. Run them apart."
        elif other.needs.gradients or (steps and other.needs.gradients is None):
            what = steps[0] if steps else "changes what a training step holds"
            yield f"{other.name} {what}, which needs the network's gradients, and {learner.name} has none. Drop one."
        elif overrides(other, "adapt") and "encoder" not in (learner.needs.settings or ()):
            yield f"{other.name} changes the encoder, and {learner.name} does not read it. Drop one."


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
        if clash := next(_clashes(classes), None):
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
        if all(m.needs.gold or not issubclass(m, LabelModel) for m in self.classes):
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
        parts = (SHARED, Settings.model_fields), *((m.name, m.Options.model_fields) for m in self.classes)
        return {spelled for part, names in parts for name in names for spelled in (name, f"{part}.{name}")}

    def resolve(self, task: Task, profile: str, flags: Values, scarce_gold: bool = False) -> Resolved:
        return resolve(self.classes, self.ignored, task, profile, flags, scarce_gold)
