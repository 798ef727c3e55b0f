"""One run's training: the methods' steps, then the learner, its calibration and its refit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path

import torch

from bench.data.documents import Document
from bench.data.splits import Split, into_folds, take
from bench.data.task import Task
from bench.exceptions import RunError
from bench.model.encoder import Encoder
from bench.model.files import EncoderFiles
from bench.scoring.calibration import Calibration, Scaling, calibrate, calibrated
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


HeldOut = Sequence[tuple[Document, Probabilities]]
"""Documents, each with the uncalibrated probabilities of a model that had not seen its gold."""
_VALIDATION_FOLDS = 4


class Fitting:
    """One run's training, on a split of prepared documents. Its test part is never read."""

    def __init__(self, task: Task, split: Split, encoder: Encoder, seed: int, checkpoints: Path) -> None:
        self._task, self._split, self._pretrained, self._seed = task, replace(split, test=()), encoder, seed
        self._schema, self._settings = task.schema, encoder.settings
        self._folders = (checkpoints / str(number) for number in count())
        self._fold_count = 0 if self._settings.fine_tune else self._settings.calibration_folds
        """It falls to 0 once an encoder is trained on the gold, which is too costly to repeat in each fold."""
        self._teachers: list[tuple[Learner, Calibration]] = []
        """Without folds, the first fit's teachers, in the order of asking. The refit takes them over."""

    def fit(self, methods: Sequence[Method], pools: Pools, title: str, refit: bool = False) -> Fitted:
        """With `refit`, a method that trains on gold then runs again, with the validation gold as well."""
        named = next((method for method in methods if isinstance(method, Learner)), None)
        learner = named or NetworkLearner(methods, title, may_resume=refit)
        adapted: list[Encoder] = []

        def fit_on(split: Split) -> Fitted:
            run = replace(self._run(split, methods, pools), _adapted_before=tuple(adapted))
            fitted = self._pass(split, methods, learner, run)
            adapted[:] = run._adapted
            return fitted

        first = fit_on(self._split)
        if learner.resumes_with or first.model.trained_encoder():
            self._fold_count = 0
        if learner.calibrated and not (named and any(method.needs.validation_labels for method in methods)):
            self._calibrate(first, self._split.train, lambda fold: fit_on(self._split.without(fold)))
        if not (refit and has_gold(self._schema, first.documents)):
            return first
        first.predict(self._split.validation)
        first = replace(first, documents=())  # they may be many, and are no longer needed
        calibration = first.model.calibration  # a resumed model forgets it
        second = fit_on(self._split.with_validation_gold(self._schema))
        second.model.calibration = calibration
        return replace(first, model=second.model, documents=second.documents, notes=second.notes, refit=True)

    def _run(self, split: Split, methods: Sequence[Method], pools: Pools) -> Run:
        grants = {"validation_labels": self._split.validation, "hidden_codes": split.hidden}
        granted = {need: grants[need] for need in grants if any(getattr(method.needs, need) for method in methods)}
        return Run(
            self._task, self._settings, self._seed, split.train, split.uncoded, self._pretrained, pools, granted,
            Supervised(self._schema), _train_encoder=partial(self._train_encoder, split),
        )  # fmt: skip

    def _pass(self, split: Split, methods: Sequence[Method], learner: Learner, run: Run) -> Fitted:
        """The methods' steps, and then the learner. One that follows a label model calls that model itself."""
        steps = () if learner.follows else methods
        teacher = learner if learner in steps else None
        encoder = learner.resumes_with or self._pretrained
        run._teach = lambda asking, documents: self._teach(split, teacher, replace(asking, encoder=encoder), documents)
        for method in () if learner.resumes_with else steps:
            encoder = method.adapt(run, encoder)
        documents: Sequence[Document] = run.train
        for method in steps:
            documents = list({document.id: document for document in method.training_set(run, documents)}.values())
            check_documents(documents, self._schema, f"`training_set` of '{method.name}'")
        return self._learn(split, learner, replace(run, encoder=encoder), documents)

    def _learn(self, split: Split, learner: Learner, run: Run, training_set: Sequence[Document]) -> Fitted:
        """The one call of a learner, for a run's model and for its teachers. The model is not yet calibrated."""
        documents = learner.training_documents(run, training_set)
        validation_on = partial(self._validation, split, [document for document in documents if not document.added])
        validation = validation_on(self._schema.metric, None)
        state = FitState(split, self._pretrained, next(self._folders), validation_on, documents, validation)
        encoder = run.encoder
        # A learner cannot be its own teacher, so the network is.
        run = replace(run, _fit=state, _teach=lambda r, d: self._teach(split, None, replace(r, encoder=encoder), d))
        torch.manual_seed(derive_seed(self._seed, "own weights"))
        model = learner.fit(run, documents)
        if type(model) is not learner.model_class:
            raise RunError(
                f"`fit` of '{learner.name}' returned a {type(model).__name__}, but a saved model would load as its "
                f"`model_class`, {learner.model_class.__name__}. Make the two the same."
            )
        return Fitted(model, state.documents, state.validation, run.notes, state.history)

    def _teach(self, split: Split, learner: Learner | None, run: Run, documents: Sequence[Document]) -> Teacher:
        """With folds, a teacher rests on its own documents alone. Without, validation calibrates it."""
        teacher = learner or NetworkLearner()
        if self._fold_count:
            alone = replace(split, validation=())

            def fit_without(fold: Sequence[Document]) -> Fitted:
                rest = replace(alone, train=tuple(documents)).without(fold)
                return self._learn(alone.without(fold), teacher, replace(run, uncoded=rest.uncoded), rest.train)

            gold = [document for document in documents if has_gold(self._schema, [document])]
            held_out, model = self._held_out(gold, fit_without), self._learn(alone, teacher, run, documents).model
            model.calibration = self._calibration(gold, held_out) | _untrained(model)
        elif split is self._split:
            place, fitted = len(self._teachers), self._learn(split, teacher, run, documents)
            self._calibrate(fitted, (), None)
            self._teachers.insert(place, (teacher, (model := fitted.model).calibration))
        else:
            teacher, calibration = self._teachers.pop(0) if self._teachers else (teacher, {})
            model = self._learn(split, teacher, run, documents).model
            model.calibration = calibration
        return Teacher(model.predict, model.calibration)

    def _train_encoder(self, split: Split, encoder: Encoder, stage: Stage) -> Encoder:
        self._fold_count = 0
        return train_encoder(self._schema, split, encoder, self._seed, next(self._folders), stage)

    def _validation(
        self, split: Split, gold: Sequence[Document], metric: str, held_out: Sequence[Document] | None
    ) -> Validation:
        scored = list(
            filter(self._schema.head_of(metric).supervised, split.validation if held_out is None else held_out)
        )
        if not scored and held_out is None and split is self._split:
            # Only a label metric can find nothing there. A tenth of E serves instead.
            scored = list(take(split.label_only, -(-len(split.label_only) // 10), "validation"))
        return Validation(scored, metric, partial(self._calibration, gold))

    def _held_out(self, gold: Sequence[Document], fit_without: Callable[[Sequence[Document]], Fitted]) -> HeldOut:
        folds = into_folds(gold, self._fold_count if self._settings.calibration != "none" else 0, self._seed)
        return [pair for fold in folds for pair in _uncalibrated(fit_without(fold).model, fold)]

    def _calibration(self, trained_on: Sequence[Document], held_out: HeldOut) -> dict[str, Scaling]:
        if self._settings.calibration == "none" or not held_out:
            return {}
        documents, probabilities = zip(*held_out, strict=True)
        names = {document.id for document in documents}
        others = [document for document in trained_on if not document.added and document.id not in names]
        return calibrate(self._schema, documents, probabilities, others, self._settings.calibration == "full")

    def _calibrate(
        self, fitted: Fitted, gold: Sequence[Document], fit_without: Callable[[Sequence[Document]], Fitted] | None
    ) -> None:
        """Calibrates a model on held-out predictions of `gold` and of validation. An untrained head stays uninformed.

        It keeps the validation documents' probabilities, each under a calibration that has not seen its gold.
        """
        if self._settings.calibration == "none":
            return
        model, untrained = fitted.model, _untrained(fitted.model)
        documents = [document for document in self._split.validation if document.label or document.coded]
        of_training = self._held_out(gold, fit_without) if fit_without else ()
        if not {document.id for document in documents}.isdisjoint(document.id for document in fitted.documents):
            # A control has trained on them. Without folds, it takes the calibration of the plain network.
            plain = (
                None
                if of_training
                else self._learn(self._split, NetworkLearner(), self._run(self._split, (), {}), self._split.train)
            )
            held_out = _uncalibrated(plain.model, documents) if plain else of_training
            model.calibration = self._calibration(self._split.train, held_out) | untrained
            return
        of_validation = _uncalibrated(model, documents)
        for fold in (not of_training and into_folds(documents, _VALIDATION_FOLDS, self._seed)) or [documents]:
            names = {document.id for document in fold}
            others = of_training or [pair for pair in of_validation if pair[0].id not in names]
            raw = {document.id: chances for document, chances in of_validation if document.id in names}
            calibration = self._calibration(fitted.documents, others) | untrained
            fitted.predicted.update(zip(raw, calibrated(self._schema, calibration, [*raw.values()]), strict=True))
        model.calibration = self._calibration(fitted.documents, [*of_training, *of_validation]) | untrained


def _untrained(model: Model) -> dict[str, Scaling]:
    return {head: scaling for head, scaling in model.calibration.items() if scaling}


def _uncalibrated(model: Model, documents: Sequence[Document]) -> HeldOut:
    return list(zip(documents, model.predict(documents), strict=True))
