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
from bench.training.learner import Learner, is_fitter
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


def _clash_with_fitter(fitter: type[Method], other: type[Method]) -> str | None:
    if fitter.follows and issubclass(other, LabelModel):
        return None
    if issubclass(fitter, Learner) and not fitter.follows and not is_fitter(other):
        if what := _why_gradients(other):
            return f"{other.name} {what}, which needs the network's gradients, and {fitter.name} has none. Drop one."
        if overrides(other, "adapt") and "encoder" not in (fitter.needs.settings or ()):
            return f"{other.name} changes the encoder, and {fitter.name} does not read it. Drop one."
        return None
    trains = is_fitter(other) or any(overrides(other, hook) for hook in (*_OF_THE_LOOP, *_OF_THE_DATA))
    if trains or not overrides(other, "decode"):
        return f"{fitter.name} replaces fitting, so {other.name} cannot join it. Run them apart."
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
    for model in (m for m in classes if issubclass(m, LabelModel) and m.predict_votes is LabelModel.predict_votes):
        if older := [method.name for method in classes if method.follows and not method.needs.code_votes]:
            return f"{older[0]} needs a label model that reads votes alone, and {model.name} also reads text. Use vote."
    pairs = ((fitter, other) for fitter in filter(is_fitter, classes) for other in classes if other is not fitter)
    return next(filter(None, (_clash_with_fitter(*pair) for pair in pairs)), None)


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
    def fitter(self) -> type[Method] | None:
        """What stands in the network's place."""
        return next(filter(is_fitter, self.classes), None)

    @property
    def needs_encoder(self) -> bool:
        """A plug-in that replaces fitting gets one only if it asks, so that it runs where there is none."""
        if self.fitter is None or overrides(self.fitter, "predict_encoded"):
            return True
        return any("encoder" in (method.needs.settings or ()) for method in self.classes)

    @property
    def kind(self) -> Kind:
        kinds = {method.kind for method in self.classes}
        if "control" in kinds or any(m.needs.validation_labels or m.needs.hidden_codes for m in self.classes):
            return "control"
        supervises = any(overrides(m, hook) for m in self.classes if m.kind == "method" for hook in _OF_THE_DATA)
        if self.fitter and issubclass(self.fitter, Learner) and not self.fitter.follows and supervises:
            return "method"
        return "reference" if "reference" in kinds else "method" if "method" in kinds else "baseline"

    @property
    def reads_votes(self) -> bool:
        return any(method.needs.votes for method in self.classes)

    @property
    def refits(self) -> bool:
        """Whether it may train on gold, and leaves the validation split to the engine."""
        if any(overrides(method, "validation") or method.needs.validation_labels for method in self.classes):
            return False
        if all(m.needs.gold or not (issubclass(m, LabelModel) or is_fitter(m)) for m in self.classes):
            return True
        return any(m.needs.gold and overrides(m, h) for m in self.classes for h in ("training_set", "later_stages"))

    @cached_property
    def ignored(self) -> frozenset[str]:
        """The engine's settings that change nothing in it. The encoder's name still says which table it joins."""
        names = set() if self.refits else {"refit"}
        if not self.reads_votes:
            names.add("labellers")
        # What replaces fitting, or trains the encoder, may read any setting unless it says otherwise.
        if self.fitter and all(
            m.needs.settings is not None for m in self.classes if is_fitter(m) or overrides(m, "adapt")
        ):
            read = {part for method in self.classes for part in method.needs.settings or ()}
            names |= {name for part in PARTS.keys() - read for name in PARTS[part].model_fields} - {"encoder"}
        if self.fitter and not self.fitter.calibrated:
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
        """Each as it stands alone, and as `PART.NAME`."""
        parts: list[tuple[str, type[MethodSettings]]] = [
            (SHARED, Settings),
            *((method.name, method.Options) for method in self.classes),
        ]
        return {spelled for part, own in parts for name in own.model_fields for spelled in (name, f"{part}.{name}")}

    def resolve(self, task: Task, profile: str, flags: Values) -> Resolved:
        return resolve(self.classes, self.ignored, task, profile, flags)
