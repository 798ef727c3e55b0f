"""Calls a method's hooks in order, and trains what they describe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path

import torch

from bench.data.documents import Document
from bench.data.splits import Split, take
from bench.data.task import Task
from bench.model.encoder import Encoder
from bench.model.files import EncoderFiles, in_folder
from bench.model.hardware import on_main
from bench.scoring.calibration import Calibration, calibrate, calibrated
from bench.scoring.predictions import Probabilities
from bench.storage import derive_seed, replacing
from bench.training.classification import Validation
from bench.training.classifier import Classifier
from bench.training.hook_checks import check_documents
from bench.training.learner import Learner, is_fitter
from bench.training.loop import History
from bench.training.losses import Supervised
from bench.training.method import Method
from bench.training.replacement import Replacement, reads_vectors
from bench.training.run import Run
from bench.training.schedule import Schedule
from bench.training.stage import Stage, Teacher
from bench.training.trainer import Trainer

Pools = Mapping[str, tuple[Document, ...]]


@dataclass(frozen=True)
class Fitted:
    model: Classifier | Replacement
    documents: Sequence[Document]
    """The training set, as the method left it, of all its stages."""
    validation: Validation
    notes: dict[str, float] = field(default_factory=dict)
    trainer: Trainer | None = None
    history: History = field(default_factory=History)
    files: EncoderFiles | None = None
    """Of the pretrained encoder, if the method used it."""
    predicted: dict[str, Probabilities] = field(default_factory=dict)
    refit: bool = False
    """Whether `model` has learnt from the validation gold. `predicted` then has those documents from before it did."""

    def predict(self, documents: Sequence[Document]) -> list[Probabilities]:
        """For the run's own documents. None passes through a fine-tuned encoder twice."""
        new = [document for document in documents if document.id not in self.predicted]
        self.predicted.update(zip((document.id for document in new), self.model.predict(new), strict=True))
        return [self.predicted[document.id] for document in documents]


@dataclass(frozen=True)
class _Choice:
    """What validation chose for one model. A refit has nothing to validate on, and takes it over."""

    epochs: Sequence[tuple[int, ...]] = ()
    calibration: Calibration = field(default_factory=dict)

    @classmethod
    def of(cls, fitted: Fitted) -> "_Choice":
        return cls(tuple(fitted.trainer.chosen) if fitted.trainer else (), fitted.model.calibration)


class Fitting:
    """One run's training. `split` is prepared, and its test part is never read."""

    def __init__(self, task: Task, split: Split, encoder: Encoder, seed: int, checkpoints: Path) -> None:
        self._task, self._split, self._pretrained, self._seed = task, replace(split, test=()), encoder, seed
        self._schema, self._settings, self._encoder = task.schema, encoder.settings, encoder
        self._folders = (checkpoints / str(number) for number in count())
        self._teachers: list[_Choice] = []
        self._refitting = self._keeps_thresholds = False

    def fit(self, methods: Sequence[Method], pools: Pools, title: str, refit: bool = False) -> Fitted:
        """With `refit`, a method that trains on gold then runs again, with the validation gold as well."""
        # What follows such a method, or another learner, moves the threshold again.
        plain = not any(method.follows or is_fitter(method) for method in methods) and "micro" in self._schema.metric
        self._keeps_thresholds = plain and not all(method.needs.code_thresholds for method in methods)
        run = self._run(methods, pools, Supervised(self._schema))
        first = self._fit(methods, run, title, None)
        if not (refit and self._has_gold(first.documents)):
            return first
        first.predict(self._split.validation)
        self._split, self._refitting = self._split.with_validation_gold(self._schema), True
        if first.trainer and self._settings.fine_tune:
            second = self._continued(methods, self._run(methods, pools, first.trainer.supervised), title, first.trainer)
        else:
            again, choice = (
                replace(self._run(methods, pools, Supervised(self._schema)), _adapted_before=run._adapted),
                _Choice.of(first),
            )
            # The first training set may be large, and is no longer needed.
            validation = Validation(first.validation.documents, first.validation.metric)
            first = replace(first, documents=(), trainer=None, validation=validation)
            second = self._fit(methods, again, title, choice)
        return replace(first, model=second.model, documents=second.documents, notes=second.notes, refit=True)

    def _has_gold(self, documents: Sequence[Document]) -> bool:
        return any(not document.added and self._schema.is_gold(document) for document in documents)

    def _run(self, methods: Sequence[Method], pools: Pools, supervised: Supervised) -> Run:
        split = self._split
        grants = {"validation_labels": split.validation, "hidden_codes": split.hidden}
        granted = {need: grants[need] for need in grants if any(getattr(method.needs, need) for method in methods)}
        learner = next((method for method in methods if isinstance(method, Learner) and not method.follows), None)

        def teach(documents: Sequence[Document]) -> Teacher:
            return self._teach(learner, run, documents)

        run = Run(
            self._task, self._settings, self._seed, split.train, split.uncoded, self._pretrained, pools, granted,
            supervised, teach, _train_encoder=self._train_encoder,
        )  # fmt: skip
        return run

    def _fit(self, methods: Sequence[Method], run: Run, title: str, choice: _Choice | None) -> Fitted:
        self._encoder = self._pretrained
        fitter = next(filter(is_fitter, methods), None)
        if fitter is None or (isinstance(fitter, Learner) and not fitter.follows):
            for method in methods:
                self._encoder = method.adapt(run, self._encoder)
            documents = self._training_set(methods, run)
        else:
            documents = run.train
        if fitter is None:
            fitted = self._network(*self._schedule(methods, run, documents), run._supervised, title, choice)
        else:
            fitted = self._replacement(fitter, run, documents)
        if fitter is None or (fitter.calibrated and "validation_labels" not in run._granted):
            self._calibrate_model(fitted, choice)
        return replace(fitted, notes=run.notes | fitted.notes)

    def _continued(self, methods: Sequence[Method], run: Run, title: str, trainer: Trainer) -> Fitted:
        """An encoder is too costly to train twice. The stages from the last with gold get one more epoch each."""
        calibration, before = trainer.classifier.calibration, len(trainer.documents)
        schedule, validation = self._schedule(methods, run, self._training_set(methods, run))
        with_gold = [i for i, stage in enumerate(schedule.stages) if self._has_gold(Schedule([stage]).documents)]
        for number in range(max(with_gold, default=0), len(schedule.stages)):
            stage = schedule.stages[number]
            trainer.take_over(stage.losses)
            stage = replace(stage, settings={**stage.settings, "epochs": 1})
            trainer.train(stage, validation, title, schedule.views_of(number))
        trainer.classifier.calibration = calibration
        return Fitted(trainer.classifier, trainer.documents[before:], validation, run.notes | trainer.measured)

    def _training_set(self, methods: Sequence[Method], run: Run) -> Sequence[Document]:
        documents: Sequence[Document] = run.train
        for method in methods:
            documents = list({document.id: document for document in method.training_set(run, documents)}.values())
            check_documents(documents, self._schema, f"`training_set` of '{method.name}'")
        return documents

    def _schedule(
        self, methods: Sequence[Method], run: Run, documents: Sequence[Document]
    ) -> tuple[Schedule, Validation]:
        torch.manual_seed(derive_seed(self._seed, "own weights"))
        schedule = Schedule.of(methods, run, documents)
        validation = self._validation(self._schema.metric, self._split.validation, documents)
        for metric, chosen in filter(None, (method.validation(run) for method in methods)):
            validation = self._validation(metric, self._split.validation if chosen is None else chosen, documents)
            schedule = schedule.without(validation.documents)
        return schedule, validation

    def _network(
        self, schedule: Schedule, validation: Validation, supervised: Supervised, title: str, choice: _Choice | None
    ) -> Fitted:
        stops = choice.epochs if choice else ()
        folder = next(self._folders)
        trainer = Trainer(
            self._schema, self._split, self._encoder, self._seed, folder, supervised, schedule.documents, stops
        )
        for number, stage in enumerate(schedule.stages):
            trainer.train(stage, validation, title, schedule.views_of(number))
        return Fitted(trainer.classifier, trainer.documents, validation, trainer.measured, trainer, trainer.history)

    def _replacement(self, fitter: Method, run: Run, documents: Sequence[Document]) -> Fitted:
        heads = run.heads
        if isinstance(fitter, Learner):
            present = {document.id for document in documents}
            # A learner's heads share nothing, so the label-only documents cost the codes nothing.
            rest = run.uncoded if fitter.follows else run.label_only
            documents = [*documents, *(document for document in rest if document.id not in present)]
            heads, adapted = tuple(fitter.heads(run, documents)), replace(run, encoder=self._encoder)
            arrays = {name: own for head in heads for name, own in fitter.fit_head(adapted, head, documents).items()}
        else:
            arrays, documents = dict(fitter.fit(run)), (*run.train, *run.uncoded)
        encoder = self._encoder if reads_vectors(fitter) else None
        model = Replacement(fitter, self._schema, arrays, encoder, [head.name for head in heads])
        return Fitted(model, documents, self._validation(self._schema.metric, self._split.validation, documents))

    def _validation(self, metric: str, documents: Sequence[Document], trained_on: Sequence[Document]) -> Validation:
        scored = list(filter(self._schema.head_of(metric).supervised, documents))
        if not scored and documents is self._split.validation and not self._refitting:
            # Only a label metric can find nothing there. A tenth of E serves instead.
            labelled = self._split.label_only
            scored = list(take(labelled, -(-len(labelled) // 10), "validation"))
        return Validation(scored, metric, partial(self._calibrate, trained_on))

    def _plain(self, documents: Sequence[Document], choice: _Choice | None) -> Fitted:
        validation = self._validation(self._schema.metric, self._split.validation, documents)
        return self._network(Schedule([Stage(documents)]), validation, Supervised(self._schema), "Teacher", choice)

    def _teach(self, learner: Learner | None, run: Run, documents: Sequence[Document]) -> Teacher:
        choice = None
        if self._refitting:
            choice = self._teachers.pop(0) if self._teachers else _Choice()
        fitted = self._replacement(learner, run, documents) if learner else self._plain(documents, choice)
        held = {document.id for document in self._split.validation}
        self._calibrate_model(replace(fitted, documents=[d for d in fitted.documents if d.id not in held]), choice)
        if not self._refitting:
            self._teachers.append(_Choice.of(fitted))
        return Teacher(fitted.model.predict, fitted.model.calibration)

    def _train_encoder(self, encoder: Encoder, stage: Stage) -> Encoder:
        bare = {"fine_tune": True, "standardise": False, "shared_width": 0, "context_layers": 0, "dropout": 0.0}
        trained = replace(encoder, settings=encoder.settings.model_copy(update=bare))
        trainer = Trainer(self._schema, self._split, trained, self._seed, next(self._folders), Supervised(self._schema))
        trainer.train(stage, Validation((), ""), "Adapting the encoder")
        folder, backbone = trainer.checkpoints / "encoder", trainer.classifier.backbone
        assert backbone is not None

        def keep() -> None:
            with replacing(folder) as scratch:
                encoder.save(backbone, scratch)

        on_main(keep)
        return replace(encoder, files=in_folder(folder, encoder.files.name))

    def _calibrate(
        self, trained_on: Sequence[Document], documents: Sequence[Document], probabilities: Sequence[Probabilities]
    ) -> Calibration:
        if self._settings.calibration == "none":
            return {}
        gold = [document for document in trained_on if not document.added]
        found = calibrate(self._schema, documents, probabilities, gold, self._settings.calibration == "full")
        if self._keeps_thresholds and any(s.target for d in trained_on for s in d.segments):
            return found | {
                h.name: found[h.name].deciding_as_before()
                for h in self._schema.segment_heads
                if h.name in found and not h.exclusive
            }
        return found

    def _calibrate_model(self, fitted: Fitted, choice: _Choice | None) -> None:
        """On the validation split, whose calibrated probabilities it keeps. An untrained head stays uninformed.

        A control that has trained on that split takes the calibration of the plain model, which has not.
        """
        model = fitted.model
        if choice is not None:
            model.calibration = choice.calibration
            return
        if self._settings.calibration == "none":
            return
        documents = [document for document in self._split.validation if document.label or document.coded]
        names = [document.id for document in documents]
        untrained = {head: scaling for head, scaling in model.calibration.items() if scaling}
        if not set(names).isdisjoint(document.id for document in fitted.documents):
            plain = self._plain(self._split.train, None)
            self._calibrate_model(plain, None)
            unit, taken = self._schema.ranked.unit, plain.model.calibration
            model.calibration = {h.name: taken.get(h.name) for h in self._schema.heads if h.unit == unit} | untrained
            return
        raw = model.predict(documents)
        model.calibration = {**self._calibrate(fitted.documents, documents, raw), **untrained}
        fitted.predicted.update(zip(names, calibrated(self._schema, model.calibration, raw), strict=True))
