"""One run's training. A fit is the methods' steps and then the learner, and a run has up to three kinds of them.

1. The first fit, on the training split, gives the validation outputs.
2. A fit without each fold of the gold gives held-out predictions, which calibrate the model.
3. The refit, with the validation gold as well, gives the model that is tested.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path

from bench.data.documents import Document
from bench.data.splits import Split, take
from bench.data.task import Task
from bench.exceptions import RunError
from bench.model.encoder import Encoder
from bench.model.files import EncoderFiles
from bench.model.hardware import seed_torch
from bench.scoring.calibration import Calibration
from bench.scoring.predictions import Probabilities
from bench.storage import derive_seed
from bench.training.held_out import QUARTERS, Calibrator, held_out_by, held_out_in
from bench.training.hook_checks import check_documents
from bench.training.learner import Learner
from bench.training.loop import History
from bench.training.method import Method
from bench.training.model import Model
from bench.training.network_learner import NeedsMinibatches, NetworkLearner, has_gold
from bench.training.run import FitState, Run
from bench.training.stage import Stage, Teacher
from bench.training.trainer import train_encoder
from bench.training.validation import HeldOut, Validation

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
    """The pretrained encoder's files, if the method used it."""
    predicted: dict[str, Probabilities] = field(default_factory=dict)
    refit: bool = False
    """Whether `model` has learnt from the validation gold. `predicted` then has those documents from before it did."""
    solved: bool = False
    """The final `Settings.solves`, which a loss may have made false."""

    def predict(self, documents: Sequence[Document]) -> list[Probabilities]:
        """The probabilities of the run's own documents. None passes through a fine-tuned encoder twice."""
        new = [document for document in documents if document.id not in self.predicted]
        self.predicted.update(zip((document.id for document in new), self.model.predict(new), strict=True))
        return [self.predicted[document.id] for document in documents]


class Fitting:
    """One run's training, on a split of prepared documents. Its test part is never read."""

    def __init__(self, task: Task, split: Split, encoder: Encoder, seed: int, checkpoints: Path) -> None:
        self._task, self._split, self._pretrained, self._seed = task, replace(split, test=()), encoder, seed
        self._schema, self._settings = task.schema, encoder.settings
        self._calibrator = Calibrator(task.schema, self._settings.calibration, seed)
        self._folders = (checkpoints / str(number) for number in count())
        self._folds = 0 if self._settings.fine_tune else self._settings.calibration_folds
        """It falls to 0 once an encoder is trained on the gold, which is too costly to repeat in each fold."""
        self._adapted: list[Encoder] = []
        self._teachers: list[tuple[Learner, Calibration]] = []
        """The teachers that validation has calibrated, in the order of asking. The refit takes them over."""

    def fit(self, methods: Sequence[Method], pools: Pools, title: str, refit: bool = False) -> Fitted:
        """The run's calibrated model. With `refit`, a method that trains on gold gets the validation gold too."""
        named = next((method for method in methods if isinstance(method, Learner)), None)
        learner, split = named or NetworkLearner(methods, title, may_resume=refit), self._split
        fit_on = partial(self._fit_on, methods, pools, learner)

        try:
            first = fit_on(split)
        except NeedsMinibatches:  # the hooks have counted on the solver, so they run again
            self._pretrained, self._teachers = self._pretrained.with_settings(solver="adam"), []
            self._settings = self._pretrained.settings
            return self.fit(methods, pools, title, refit)
        first = replace(first, solved=self._settings.solves)
        if learner.resumes_with or first.model.trained_encoder():
            self._folds = 0
        if learner.calibrated and not (named and any(method.needs.validation_labels for method in methods)):
            folds = self._calibrator.folds(split.train, self._folds)
            self._calibrate(first, held_out_in(folds, lambda fold: fit_on(split.without(fold)).model))
        if not (refit and has_gold(self._schema, first.documents)):
            return first

        first.predict(split.validation)
        first = replace(first, documents=())  # they may be many, and are no longer needed
        calibration = first.model.calibration  # a resumed model forgets it
        second = fit_on(split.with_validation_gold(self._schema))
        second.model.calibration = calibration
        return replace(first, model=second.model, documents=second.documents, notes=second.notes, refit=True)

    def _fit_on(self, methods: Sequence[Method], pools: Pools, learner: Learner, split: Split) -> Fitted:
        """One fit: the methods' steps, and then the learner. One that follows a label model calls that model itself."""
        grants = {"validation_labels": self._split.validation, "hidden_codes": split.hidden}
        granted = {need: grants[need] for need in grants if any(getattr(method.needs, need) for method in methods)}
        encoder = learner.resumes_with or self._pretrained
        run = Run(self._task, self._settings, self._seed, split.train, split.uncoded, encoder, pools, granted)
        run._train_encoder, run._adapted = partial(self._train_encoder, split), self._adapted
        steps = () if learner.follows else methods

        def for_a_step() -> Run:
            """A step reads the pretrained encoder, and its teacher reads the adapted one."""
            teach = partial(self._teach, split, learner if learner in steps else None, run)
            return replace(run, encoder=self._pretrained, _teach=teach)

        for method in () if learner.resumes_with else steps:
            run.encoder = method.adapt(for_a_step(), run.encoder)
        documents: Sequence[Document] = run.train
        for method in steps:
            documents = list({d.id: d for d in method.training_set(for_a_step(), documents)}.values())
            check_documents(documents, self._schema, f"`training_set` of '{method.name}'")
        return self._learn(split, learner, run, documents)

    def _learn(self, split: Split, learner: Learner, run: Run, training_set: Sequence[Document]) -> Fitted:
        """The one call of a learner, for a run's model and for its teachers. The model is not yet calibrated."""
        run = replace(run, _teach=partial(self._teach, split, None, run))  # it cannot be its own teacher
        documents = learner.training_documents(run, training_set)
        validation_on = partial(self._validation, split, [document for document in documents if not document.added])
        validation = validation_on(self._schema.metric, None)
        state = run._fit = FitState(split, self._pretrained, next(self._folders), validation_on, documents, validation)
        seed_torch(derive_seed(self._seed, "own weights"))
        model = learner.fit(run, documents)
        if type(model) is not learner.model_class:
            raise RunError(
                f"`fit` of '{learner.name}' returned a {type(model).__name__}, but a saved model would load as its "
                f"`model_class`, {learner.model_class.__name__}. Make the two the same."
            )
        return Fitted(model, state.documents, state.validation, run.notes, state.history)

    def _validation(
        self, split: Split, gold: Sequence[Document], metric: str, held_out: Sequence[Document] | None
    ) -> Validation:
        head = self._schema.head_of(metric)
        scored = list(filter(head.supervised, split.validation if held_out is None else held_out))
        if not scored and held_out is None and split is self._split:
            # Only a label metric can find nothing there. A tenth of E serves instead.
            scored = list(take(split.label_only, -(-len(split.label_only) // 10), "validation"))
        return Validation(scored, metric, partial(self._calibrator.scalings, gold))

    def _calibrate(self, fitted: Fitted, of_training: HeldOut) -> None:
        """Calibrates a model of the first fit, on these predictions of its training gold and on validation."""
        if self._settings.calibration == "none":
            return
        model, split, calibrator = fitted.model, self._split, self._calibrator
        validation = [document for document in split.validation if document.has_gold]
        if {document.id for document in validation}.isdisjoint(document.id for document in fitted.documents):
            of_validation = held_out_by(model, validation)
            fitted.predicted.update(calibrator.validation_outputs(model, fitted.documents, of_training, of_validation))
            model.calibration = calibrator.for_model(model, fitted.documents, [*of_training, *of_validation])
        else:  # A control has trained on validation. Without folds, it takes the calibration of the plain network.
            held_out = of_training or held_out_by(self._fit_on((), {}, NetworkLearner(), split).model, validation)
            model.calibration = calibrator.for_model(model, split.train, held_out)

    def _teach(self, split: Split, learner: Learner | None, run: Run, documents: Sequence[Document]) -> Teacher:
        """A calibrated model of these documents, by the `learner` or else by the network."""
        by_itself = bool(self._folds) or not self._settings.validate_teachers
        learner = learner or NetworkLearner(may_resume=by_itself)
        if by_itself:
            model = self._teacher_in_folds(replace(split, validation=()), learner, run, documents)
        elif split is self._split:  # validation calibrates it
            place, fitted = len(self._teachers), self._learn(split, learner, run, documents)
            self._calibrate(fitted, ())
            model = fitted.model
            self._teachers.insert(place, (learner, model.calibration))
        else:  # the refit has no validation
            learner, calibration = self._teachers.pop(0) if self._teachers else (learner, {})
            model = self._learn(split, learner, run, documents).model
            model.calibration = calibration
        return Teacher(model.predict, model.calibration)

    def _teacher_in_folds(self, split: Split, learner: Learner, run: Run, documents: Sequence[Document]) -> Model:
        """A teacher that rests on its own documents alone. In a run without folds, it holds out one part of them."""

        def fit_without(fold: Sequence[Document]) -> Model:
            rest = replace(split, train=tuple(documents)).without(fold)
            return self._learn(split.without(fold), learner, replace(run, uncoded=rest.uncoded), rest.train).model

        gold = [document for document in documents if has_gold(self._schema, [document])]
        folds = self._calibrator.folds(gold, self._folds) or self._calibrator.folds(gold, QUARTERS)[:1]
        held_out = held_out_in(folds, fit_without)
        model = self._learn(split, learner, run, documents).model
        model.calibration = self._calibrator.for_model(model, gold, held_out)
        return model

    def _train_encoder(self, split: Split, encoder: Encoder, stage: Stage) -> Encoder:
        self._folds = 0
        return train_encoder(self._schema, split, encoder, self._seed, next(self._folders), stage)
