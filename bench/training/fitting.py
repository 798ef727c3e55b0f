"""One run's training: the methods' steps, then the learner, its calibration and its refit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path

import torch

from bench.data.documents import Document
from bench.data.splits import Split, take
from bench.data.task import Task
from bench.exceptions import RunError
from bench.model.encoder import Encoder
from bench.model.files import EncoderFiles
from bench.scoring.calibration import Calibration, calibrate, calibrated
from bench.scoring.predictions import Probabilities
from bench.storage import derive_seed
from bench.training.hook_checks import check_documents
from bench.training.learner import Learner
from bench.training.loop import History
from bench.training.losses import Supervised
from bench.training.method import Method
from bench.training.model import Model
from bench.training.network_learner import NetworkLearner, has_gold
from bench.training.run import FitState, Run
from bench.training.stage import Stage, Teacher
from bench.training.trainer import train_encoder
from bench.training.validation import Validation

Pools = Mapping[str, tuple[Document, ...]]


@dataclass(frozen=True)
class Fitted:
    model: Model
    documents: Sequence[Document]
    """The training set, as the method left it, of all its stages."""
    validation: Validation
    notes: dict[str, float]
    history: History
    files: EncoderFiles | None = None
    """Of the pretrained encoder, if the method used it."""
    predicted: dict[str, Probabilities] = field(default_factory=dict)
    refit: bool = False
    """Whether `model` has learnt from the validation gold. `predicted` then has those documents from before it did."""

    def predict(self, documents: Sequence[Document]) -> list[Probabilities]:
        """The probabilities of the run's own documents. None passes through a fine-tuned encoder twice."""
        new = [document for document in documents if document.id not in self.predicted]
        self.predicted.update(zip((document.id for document in new), self.model.predict(new), strict=True))
        return [self.predicted[document.id] for document in documents]


class Fitting:
    """One run's training, on a split of prepared documents. Its test part is never read."""

    def __init__(self, task: Task, split: Split, encoder: Encoder, seed: int, checkpoints: Path) -> None:
        self._task, self._split, self._pretrained, self._seed = task, replace(split, test=()), encoder, seed
        self._schema, self._settings, self._adapted = task.schema, encoder.settings, encoder
        self._folders = (checkpoints / str(number) for number in count())
        self._teachers: list[tuple[Learner, Calibration]] = []
        """Those of the first fit, in the order in which they were asked for. The refit takes them over."""
        self._refitting = self._keeps_thresholds = False

    def fit(self, methods: Sequence[Method], pools: Pools, title: str, refit: bool = False) -> Fitted:
        """With `refit`, a method that trains on gold then runs again, with the validation gold as well."""
        named = next((method for method in methods if isinstance(method, Learner)), None)
        learner = named or NetworkLearner(methods, title, may_resume=refit)
        # What follows a method without `code_thresholds`, or another learner, moves the threshold again.
        plain = not (named or any(method.follows for method in methods)) and "micro" in self._schema.metric
        self._keeps_thresholds = plain and not all(method.needs.code_thresholds for method in methods)
        run = self._run(methods, named, pools)
        first = self._learn(learner, run, self._training_set(methods, learner, run))
        if learner.calibrated and not (named and "validation_labels" in run._granted):
            self._calibrate(first, run)
        if not (refit and has_gold(self._schema, first.documents)):
            return first
        first.predict(self._split.validation)
        # The first training set may be large, and is no longer needed.
        first = replace(first, documents=(), validation=Validation(first.validation.documents, first.validation.metric))
        self._split, self._refitting = self._split.with_validation_gold(self._schema), True
        run, calibration = (
            replace(self._run(methods, named, pools), _adapted_before=run._adapted),
            first.model.calibration,
        )
        second = self._learn(learner, run, self._training_set(methods, learner, run))
        second.model.calibration = calibration
        return replace(first, model=second.model, documents=second.documents, notes=second.notes, refit=True)

    def _run(self, methods: Sequence[Method], learner: Learner | None, pools: Pools) -> Run:
        split = self._split
        grants = {"validation_labels": split.validation, "hidden_codes": split.hidden}
        granted = {need: grants[need] for need in grants if any(getattr(method.needs, need) for method in methods)}
        teach = partial(self._teach, None if learner is None or learner.follows else learner)
        return Run(
            self._task, self._settings, self._seed, split.train, split.uncoded, self._pretrained, pools, granted,
            Supervised(self._schema), teach, _train_encoder=self._train_encoder,
        )  # fmt: skip

    def _training_set(self, methods: Sequence[Method], learner: Learner, run: Run) -> Sequence[Document]:
        """Runs the methods' steps. A learner that follows a label model calls that one itself."""
        steps = () if learner.follows else methods
        self._adapted = learner.resumes_with or self._pretrained
        for method in () if learner.resumes_with else steps:
            self._adapted = method.adapt(run, self._adapted)
        documents: Sequence[Document] = run.train
        for method in steps:
            documents = list({document.id: document for document in method.training_set(run, documents)}.values())
            check_documents(documents, self._schema, f"`training_set` of '{method.name}'")
        return documents

    def _learn(self, learner: Learner, run: Run, training_set: Sequence[Document]) -> Fitted:
        """The one call of a learner, for a run's model and for its teachers. The model is not yet calibrated."""
        documents = learner.training_documents(run, training_set)
        validation_on = partial(self._validation, documents)
        validation = validation_on(self._schema.metric, None)
        state = FitState(self._split, self._pretrained, next(self._folders), validation_on, documents, validation)
        # A named learner cannot be its own teacher, so the network is.
        run = replace(run, encoder=self._adapted, _fit=state, _teach=partial(self._teach, None))
        torch.manual_seed(derive_seed(self._seed, "own weights"))
        model = learner.fit(run, documents)
        if type(model) is not learner.model_class:
            raise RunError(
                f"`fit` of '{learner.name}' returned a {type(model).__name__}, but a saved model would load as its "
                f"`model_class`, {learner.model_class.__name__}. Make the two the same."
            )
        return Fitted(model, state.documents, state.validation, run.notes, state.history)

    def _teach(self, learner: Learner | None, run: Run, documents: Sequence[Document]) -> Teacher:
        teacher = learner or NetworkLearner()
        if self._refitting:
            teacher, calibration = self._teachers.pop(0) if self._teachers else (teacher, {})
            model = self._learn(teacher, run, documents).model
            model.calibration = calibration
            return Teacher(model.predict, calibration)
        place, held_out = len(self._teachers), {document.id for document in self._split.validation}
        fitted = self._learn(teacher, run, documents)
        self._calibrate(replace(fitted, documents=[d for d in fitted.documents if d.id not in held_out]), run)
        self._teachers.insert(place, (teacher, fitted.model.calibration))
        return Teacher(fitted.model.predict, fitted.model.calibration)

    def _train_encoder(self, encoder: Encoder, stage: Stage) -> Encoder:
        return train_encoder(self._schema, self._split, encoder, self._seed, next(self._folders), stage)

    def _validation(
        self, trained_on: Sequence[Document], metric: str, held_out: Sequence[Document] | None
    ) -> Validation:
        documents = self._split.validation if held_out is None else held_out
        scored = list(filter(self._schema.head_of(metric).supervised, documents))
        if not scored and documents is self._split.validation and not self._refitting:
            # Only a label metric can find nothing there. A tenth of E serves instead.
            labelled = self._split.label_only
            scored = list(take(labelled, -(-len(labelled) // 10), "validation"))
        return Validation(scored, metric, partial(self._calibration, trained_on))

    def _calibration(
        self, trained_on: Sequence[Document], documents: Sequence[Document], probabilities: Sequence[Probabilities]
    ) -> Calibration:
        """The calibration of a model that gave these probabilities to documents that it had not seen."""
        if self._settings.calibration == "none":
            return {}
        gold = [document for document in trained_on if not document.added]
        scalings = dict(calibrate(self._schema, documents, probabilities, gold, self._settings.calibration == "full"))
        if self._keeps_thresholds and any(s.target for d in trained_on for s in d.segments):
            for head in self._schema.segment_heads:
                if not head.exclusive and (scaling := scalings.get(head.name)):
                    scalings[head.name] = scaling.deciding_as_before()
        return scalings

    def _calibrate(self, fitted: Fitted, run: Run) -> None:
        """Calibrates a model on the validation split, and keeps those probabilities. An untrained head stays uninformed.

        A control that has trained on that split takes the calibration of the plain network, which has not.
        """
        if self._settings.calibration == "none":
            return
        model, documents = fitted.model, [d for d in self._split.validation if d.label or d.coded]
        names = [document.id for document in documents]
        untrained = {head: scaling for head, scaling in model.calibration.items() if scaling}
        if not set(names).isdisjoint(document.id for document in fitted.documents):
            plain = self._learn(NetworkLearner(), run, self._split.train)
            self._calibrate(plain, run)
            unit, taken = self._schema.ranked.unit, plain.model.calibration
            model.calibration = {h.name: taken.get(h.name) for h in self._schema.heads if h.unit == unit} | untrained
            return
        raw = model.predict(documents)
        model.calibration = {**self._calibration(fitted.documents, documents, raw), **untrained}
        fitted.predicted.update(zip(names, calibrated(self._schema, model.calibration, raw), strict=True))
