"""`bench.Classifier`: one run's training as a scikit-learn estimator, on rows in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from bench.commands._arguments import check_arguments, checked
from bench.data.corpus import Corpus, tidied
from bench.data.documents import Document, Segment
from bench.data.labellers import Labeller
from bench.data.schema import Schema
from bench.data.sources import DataFolder
from bench.data.splits import with_copies_grouped
from bench.data.tables.arrays import Class, Rows, classes_in, read_column, read_rows, read_votes
from bench.data.tables.cells import as_cell
from bench.data.task import Task
from bench.data.text import prepare
from bench.display.console import warn
from bench.exceptions import InputError
from bench.model.encoder import Encoder
from bench.model.files import in_folder
from bench.model.given_vectors import GivenVectors, vector_names
from bench.records.model_folder import SavedTask, find_models, prepare_target
from bench.runs import saved_models, trial
from bench.runs.composition import Composition, MethodSpec
from bench.runs.failures import failures_explained
from bench.runs.options import Location, Options
from bench.runs.plan import Job, Plan, TaskSpec
from bench.runs.session import Session, Unfit
from bench.scoring.predictions import Probabilities
from bench.settings import Values
from bench.storage import digest

_SEED_FOLDER = "seed-0"
"""A saved classifier is a method's folder with one model, so the rules of `--save` hold for it."""


class _TrainingOnly(Session):
    """Its tasks need no gold to validate or to test on."""

    def corpus(self, spec: TaskSpec, options: Options) -> Corpus:
        return self.unfinished_corpus(spec, options, votes=True)


def _documents(rows: Rows) -> list[Document]:
    texts = rows if isinstance(rows, list) else vector_names(rows)
    return [Document(str(position), (Segment(text),)) for position, text in enumerate(texts)]


def _task(
    rows: Rows, gold: Sequence[Any], votes: Any, groups: Any, descriptions: Mapping[Class, str]
) -> tuple[type[Task], list[Class]]:
    """A task of which all documents train, and the classes that its labels stand for."""
    cast = read_votes(votes, len(rows))
    classes = classes_in(gold, descriptions, cast)
    names = {one: as_cell(one) for one in classes}
    documents = [
        replace(
            document,
            label=names.get(gold[i]),
            group=None if group is None else f"group {as_cell(group)}",
            votes={labeller: names[column[i]] for labeller, column in cast.items() if column[i] is not None},
        )
        for i, (document, group) in enumerate(
            zip(_documents(rows), read_column(groups, "groups", len(rows)), strict=True)
        )
    ]

    class InMemory(Task):
        name = "Classifier"
        origins = (digest([(one.segments[0].text, one.label) for one in documents]),)  # so `save` keeps others' models
        schema = Schema(tuple(names.values()))
        labellers = {labeller: Labeller(column=labeller) for labeller in cast}
        codebook = {names[one]: str(words) for one, words in descriptions.items()}

        def read(self, data: DataFolder) -> Sequence[Document]:
            return [replace(document, split="train") for document in with_copies_grouped(documents)]

    return InMemory, classes


def _default_method(task: type[Task], has_gold: bool) -> str:
    """It uses all that it is given. Without gold, nothing can tell how the labellers err, so they count alike."""
    of_votes = "relabel" if has_gold else "vote"
    return "+".join([of_votes] * bool(task.labellers) + ["codebook"] * bool(task.codebook)) or "baseline"


def _columns(X: Any, rows: Rows) -> list[Any] | None:
    """The names of the numbers in ready-made vectors, if they come as a DataFrame."""
    return list(X.columns) if isinstance(X, pd.DataFrame) and not isinstance(rows, list) else None


def _plan(job: Job, vectors: GivenVectors | None) -> Plan:
    session = _TrainingOnly()
    session.check_names([job])
    composition = session.composition(job.method)
    if any(method.needs.test_votes or method.needs.validation_labels for method in composition.classes):
        raise InputError(f"{composition.name} needs more than the training rows and new texts. Use it in `bench.run`.")
    if vectors and "pooling" in composition.ignored:
        raise InputError(f"{composition.name} reads no vectors. Give it the texts.")
    if session.task(job.task).labellers and not composition.reads_votes:
        warn(f"{composition.name} does not learn from `votes`. The method relabel does.")
    try:
        return session.plan(job, vectors)
    except Unfit as error:
        raise InputError(
            f"{composition.name} cannot be fitted: {error.reason.partition(' (')[0]}. Here the gold is `y`, a row with "
            "None there is unlabelled, and the labellers are the columns of `votes`."
        ) from None


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier of texts that learns from few labels, by any method of `bench.run`. It writes no text to disk.

    `codebook` maps each class to its description. `encoder`, `profile` and `settings` are those of `bench.run`.
    By default the `method` uses what it is given: `relabel` for votes, `codebook` for descriptions, or else `baseline`.

    With no label at all, `vote` takes the place of `relabel`, and `codebook` works too. A codebook may add classes that
    have no label yet. Ready-made vectors need no encoder, and do not work with methods that read text, such as
    `codebook` and `setfit`.

    To cross-validate with unlabelled rows, give `cv=KFold(5, shuffle=True)`, because scikit-learn cannot stratify them.
    `cross_val_predict` with `method="predict_proba"` renumbers `y` from 0, so number the classes that way yourself, in
    `y`, `codebook` and `votes`.

    A saved folder has the names of the classes and one hash of all the rows, but no codebook and no path. To fit a
    loaded classifier anew, set those again with `set_params`. `pickle` and `joblib` work too, and do include the
    codebook. The cache gets hashes and vectors of the training texts, and nothing of the texts that you predict.
    """

    _fitted_columns: list[Any] | None = None

    def __init__(
        self,
        method: MethodSpec | None = None,
        *,
        codebook: Mapping[Class, str] | None = None,
        encoder: Location | None = None,
        profile: str = "light",
        settings: Values | None = None,
        seed: int = 0,
    ) -> None:
        self.method, self.codebook, self.encoder = method, codebook, encoder
        self.profile, self.settings, self.seed = profile, settings, seed

    def fit(self, X: Any, y: Any = None, *, votes: Any = None, groups: Any = None) -> Self:
        """Trains on all rows. `X` has texts or ready-made vectors, and a label of None in `y` is unlabelled.

        `votes` has a column for each labeller. Rows of one of the `groups` are held out together for calibration.

        Labels are strings, whole numbers or booleans. NaN, `pd.NA` and "" are unlabelled too. −1 is a class, except in
        a Dataset's `ClassLabel` column. `votes` may be a DataFrame, a dict or a 2-D array, in which None abstains. Rows
        are matched by position, whatever their index.
        """
        check_arguments(Classifier.__init__, self.get_params(deep=False))
        rows, scratch = read_rows(X), TemporaryDirectory(prefix="bench-classifier-")
        gold = read_column(y, "y", len(rows))
        task, classes = _task(rows, gold, votes, groups, self.codebook or {})
        options = Options.of(encoder=self.encoder, profile=self.profile, settings=self.settings, results=scratch.name)
        vectors = None if isinstance(rows, list) else GivenVectors.from_array(rows)
        method = self.method or _default_method(task, any(label is not None for label in gold))
        plan = _plan(Job(task, method, int(self.seed or 0), options), vectors)
        with failures_explained(f"{plan.composition.name} failed. "), torch.random.fork_rng(devices=[]):
            fitted, split = trial.fit(plan, may_refit=False, checkpoints=Path(scratch.name))
        model, resolved = fitted.model, plan.resolved
        # scikit-learn predicts the likeliest class, so the thresholds that favour rare ones are left out.
        model.calibration = {head: one and replace(one, offsets=()) for head, one in model.calibration.items()}
        manifest = saved_models.describe(model, plan, len(split.train))
        manifest = manifest.model_copy(update={"classes": classes, "vector_width": vectors.width if vectors else 0})
        self._fitted_columns = _columns(X, rows)
        learner = resolved.learner or resolved.decoder
        return self._take(
            saved_models.SavedModel(manifest, resolved.settings, model, learner, resolved.decoder), scratch
        )

    def _take(self, saved: saved_models.SavedModel, scratch: TemporaryDirectory[str] | None) -> Self:
        """`scratch` may hold the model's trained encoder, and is removed with the estimator."""
        self._saved, self._scratch = saved, scratch
        self.classes_ = np.array(saved.manifest.classes or saved.manifest.task_schema.labels)
        return self

    def _probabilities(self, X: Any) -> list[Probabilities]:
        check_is_fitted(self)
        rows, saved = read_rows(X), self._saved
        vectors = None if isinstance(rows, list) else GivenVectors.from_array(rows)
        widths = saved.manifest.vector_width, vectors.width if vectors else 0
        if widths[0] != widths[1]:
            fitted, given = (f"vectors of {width} numbers" if width else "texts" for width in widths)
            raise InputError(f"`X` has {given}, but this classifier was fitted on {fitted}.")
        if self._fitted_columns and _columns(X, rows) not in (None, self._fitted_columns):
            raise InputError("`X` must have the columns that this classifier was fitted on, in the same order.")
        documents = [prepare(document, saved.settings, True) for document in tidied(_documents(rows))]
        return saved.model.predict(documents, (lambda _, segments: vectors.of(segments)) if vectors else Encoder.encode)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """[N, classes]: the probabilities, in the order of `classes_`."""
        table = np.array([item.labels for item in self._probabilities(X)], np.float64)
        return np.asarray(table / table.sum(1, keepdims=True))

    def predict(self, X: Any) -> NDArray[Any]:
        """[N]: each row's class, as one of `classes_`."""
        probabilities = self._probabilities(X)
        decided = self._saved.decoder.decode(self._saved.manifest.task_schema, probabilities)
        return np.asarray(self.classes_[np.array([item.label for item in decided])])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows that have a label."""
        predicted = self.predict(X)
        gold = read_column(y, "y", len(predicted))
        if not (labelled := [i for i, label in enumerate(gold) if label is not None]):
            raise InputError("`y` has no label to score against.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[labelled]
        return float(accuracy_score([gold[i] for i in labelled], predicted[labelled], sample_weight=weights))

    @checked
    def save(self, folder: Location, *, overwrite: bool = False) -> None:
        """Writes a folder that `load` and `bench predict` open. It has the encoder, and no text or codebook."""
        check_is_fitted(self)
        manifest, model = self._saved.manifest, self._saved.model
        encoder, target = model.encoder, Path(folder).expanduser() / _SEED_FOLDER
        if encoder and encoder.reads_text and in_folder(encoder.files.folder).revision != encoder.files.revision:
            raise InputError(
                f"The encoder in {encoder.files.folder} has changed since this model was made. Fit it again."
            )
        prepare_target(target, SavedTask.of(manifest), overwrite)
        saved_models.write(target, model, manifest)

    @classmethod
    @checked
    def load(cls, folder: Location, *, method: MethodSpec | None = None) -> Self:
        """The classifier in a folder of `save`, or of one seed of `bench run --save`. `method` names its plug-in."""
        saved = _load(Path(folder).expanduser(), method)
        settings = {name: value for name, value in saved.manifest.settings.items() if name != "encoder"}
        estimator = cls(method or saved.manifest.method, encoder=saved.settings.encoder, settings=settings)
        return estimator.set_params(seed=saved.manifest.seed)._take(saved, None)  # type: ignore[no-any-return]

    def __getstate__(self) -> dict[str, Any]:
        """A pickle has the files of `save`, so it works on another machine."""
        state = {name: value for name, value in super().__getstate__().items() if name not in ("_saved", "_scratch")}
        if hasattr(self, "_saved"):
            with TemporaryDirectory(prefix="bench-classifier-") as scratch:
                self.save(folder := Path(scratch, "model"))
                paths = filter(Path.is_file, folder.rglob("*"))
                state["files"] = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        files = state.pop("files", {})
        super().__setstate__(state)
        if files:
            scratch = TemporaryDirectory(prefix="bench-classifier-")
            for name, content in files.items():
                Path(scratch.name, name).parent.mkdir(parents=True, exist_ok=True)
                Path(scratch.name, name).write_bytes(content)
            self._take(_load(Path(scratch.name), self.method), scratch)


def _load(folder: Path, method: MethodSpec | None) -> saved_models.SavedModel:
    (seed, *others), manifest = find_models(folder)
    if others:
        raise InputError(f"{folder} has several models. Name one seed's, such as {seed}.")
    if manifest.task_schema.segment_heads or manifest.labellers or manifest.crowd:
        raise InputError(f"The model in {folder} predicts codes or reads votes. Use it with `bench.predict`.")
    named = Composition.parse(method).classes if method and manifest.plug_ins else ()
    saved = saved_models.load(seed, next((one for one in named if one.name in manifest.plug_ins), None))
    if saved.model.encoder:
        saved.model.encoder.encode([Segment("")])  # loads its weights now, since the folder may be replaced
    return saved
