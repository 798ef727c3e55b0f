"""The settings of a run. Each belongs to the part that declares it: the engine, or one of the methods."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from bench.data.schema import Schema
from bench.data.task import Task
from bench.grouping import grouped
from bench.profiles import profile_settings
from bench.settings import OF_STEPS, SHARED, Settings, Value, Values, of_experiment, of_part, pick
from bench.training.label_model import LabelModel
from bench.training.learner import Learner
from bench.training.method import Method, overrides


@dataclass(frozen=True)
class Resolved:
    settings: Settings
    methods: Sequence[Method]
    ignored: Collection[str]
    """The engine's settings that these methods do not read."""
    schema: Schema

    @property
    def learner(self) -> Learner | None:
        """The learner among the methods. None stands for the default one, the network."""
        return next((method for method in self.methods if isinstance(method, Learner)), None)

    @property
    def decoder(self) -> Method:
        return next((method for method in self.methods if overrides(method, "decode")), self.methods[0])

    def _owners(self) -> dict[str, dict[str, Value]]:
        """The name that sets a setting → each part that it reaches, with its value there."""
        options = [(m.name, *option) for m in self.methods for option in m.options.model_dump(mode="json").items()]
        taken = {name for _, name, _ in options}
        shared = [
            (SHARED, f"{SHARED}.{name}" if name in taken else name, value)
            for name, value in self.settings.model_dump(mode="json").items()
        ]
        by_name = grouped([*shared, *options], lambda item: item[1])
        return {name: {part: value for part, _, value in items} for name, items in by_name.items()}

    @property
    def values(self) -> dict[str, Value]:
        """Every setting's value in the rightmost part that has it and, where parts differ, under each `PART.NAME`."""
        values = {}
        for name, parts in self._owners().items():
            values[name] = [*parts.values()][-1]
            if _differ(parts):
                values |= {f"{part}.{name}": value for part, value in parts.items()}
        return values

    def changes(self, defaults: "Resolved") -> dict[str, Value]:
        """The flags that would make it of `defaults`, less those that only fit a run to its machine."""
        flags, before = dict[str, Value](), defaults._owners()
        for name, parts in self._owners().items():
            changed = {part: value for part, value in parts.items() if value != before[name][part]}
            flags |= {f"{part}.{name}" if _differ(parts) else name: value for part, value in changed.items()}
        return of_experiment(flags)

    @property
    def ranges(self) -> dict[str, Sequence[Value]]:
        """What `bench tune` searches: whatever the methods declare, less the settings that this run does not read."""
        options = {name for method in self.methods for name in method.Options.model_fields}
        unread = Settings.model_fields if self.learner else self.ignored
        declared = {name: values for method in self.methods for name, values in method.ranges(self.settings).items()}
        read = {n for m in self.methods for n in m.Options.model_fields if n not in m.unread_options(self.schema)}
        read |= Settings.model_fields.keys() - options - set(unread)
        return {name: values for name, values in declared.items() if name in read}


def _differ(parts: Mapping[str, Value]) -> bool:
    return any(a != b for a, b in pairwise(parts.values()))


def _merged(part: str, layers: Sequence[Values], taken: Collection[str] = ()) -> dict[str, Value]:
    return {name: value for layer in layers for name, value in of_part(part, layer, taken).items()}


def _implied(settings: Settings, chosen: Collection[str], scarce_gold: bool) -> dict[str, Value]:
    """The settings that follow from the others, of which a user has `chosen` some, and from the gold."""
    implied: dict[str, Value] = {}
    if not settings.solves or not OF_STEPS.isdisjoint(chosen):
        implied["solver"] = "adam"
    if settings.patience and settings.earliest_epoch == 1:
        implied["earliest_epoch"] = 0.5  # or patience would do nothing
    if settings.train_embeddings and "train_embeddings" in chosen:
        implied["trained_layers"] = 0  # or they would lie under layers that are not trained
    if scarce_gold and settings.calibration == "full" and settings.calibration_folds:
        # A fold then lacks whole classes, and offsets that were fitted on it would drown the text.
        implied |= {"class_weights": True, "calibration": "temperature"}
    return implied


def resolve(
    classes: Sequence[type[Method]],
    ignored: Collection[str],
    task: Task,
    profile: str,
    flags: Values,
    scarce_gold: bool = False,
) -> Resolved:
    """profile < what is implied < the methods' defaults < task < the task's settings for each method < flags.

    A name that a method declares is the method's, and the engine's setting of that name is then `shared.NAME`.
    A value for one of the engine's settings that is `ignored` is checked, and then left out.
    """
    of_user = [task.settings(profile), *(task.method_settings(profile, method.name) for method in classes), flags]
    layers = [*(method.defaults.get(profile, {}) for method in classes), *of_user]
    taken = {name for method in classes for name in method.Options.model_fields}
    given = _merged(SHARED, layers, taken)
    pick(Settings, {"fine_tune": False, **given})
    shared = {name: value for name, value in given.items() if name not in ignored}
    # The rates and the many steps that suit a frozen encoder would wreck a trained one.
    trains_encoder = "fine_tune" in shared and pick(Settings, shared).fine_tune
    base = profile_settings(
        "finetune" if profile == "light" and trains_encoder else profile, bool(task.schema.segment_heads)
    )
    chosen = shared.keys() & {*_merged(SHARED, of_user, taken), "train_embeddings"}
    implied = _implied(pick(Settings, {**base, **shared}), chosen, scarce_gold)
    if any(overrides(method, "epoch_views") for method in classes):
        implied["solver"] = "adam"
    methods = [method(pick(method.Options, _merged(method.name, layers))) for method in classes]
    for model in (method for method in methods if isinstance(method, LabelModel)):
        for method in (method for method in methods if method.follows):
            method.label_model = model
    return Resolved(pick(Settings, {**base, **implied, **shared}), methods, ignored, task.schema)
