"""`bench check`: the contract that every method must meet, tried on the samples with random vectors."""

import copy
import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from bench.commands._arguments import checked
from bench.data.answers import GOLD, Answers
from bench.data.budgets import Choose
from bench.data.corpus import Corpus
from bench.data.documents import Document, fingerprint
from bench.data.samples.text import SampleText
from bench.data.splits import Split, take
from bench.data.task import Task
from bench.display.blocks import Grid, Text
from bench.display.console import DEBUG
from bench.display.result import Result
from bench.exceptions import InputError, RunError
from bench.model.files import lacks
from bench.model.given_vectors import HashedWords
from bench.model.tiny import write_tiny_encoder
from bench.records.predictions import Decided
from bench.runs import plugins
from bench.runs.composition import MethodSpec
from bench.runs.failures import failures_explained
from bench.runs.jobs import Tasks
from bench.runs.options import Options, as_list
from bench.runs.plan import Job, Plan, TaskSpec
from bench.runs.session import Session, Unfit
from bench.runs.trial import decide, fit, forget
from bench.settings import SHARED, Value, Values, of_part
from bench.training.fitting import Fitted
from bench.training.method import Method, overrides

_QUICK: Values = {
    "shared.epochs": 2,
    "shared.min_epoch_steps": 2,
    "shared.first_stage": 0.5,
    "shared.batch_size": 8,
    "shared.uncoded_batch_size": 64,
    "shared.context_feed_forward": 32,
    "shared.lr": 1e-3,
    "shared.solver_tolerance": 1e-2,
    "shared.calibration_folds": 0,
}
"""They name the engine, so that a method keeps its own settings of the same names."""


class _Plain(Method):
    name = "plain"
    kind = "baseline"


class _Small(Plan):
    """A run on a few documents of each part of its split."""

    def split(self, documents: Sequence[Document] | None = None, choose: Choose | None = None) -> Split:
        whole = super().split(documents, choose)
        train, uncoded, validation = take(whole.train, 24), take(whole.uncoded, 16), take(whole.validation, 8)
        hidden = tuple(document for document in whole.hidden if any(document.id == kept.id for kept in uncoded))
        return replace(whole, train=train, uncoded=uncoded, validation=validation, test=whole.test[:8], hidden=hidden)


def _with(plan: Plan, **settings: Value) -> Plan:
    return replace(plan, resolved=replace(plan.resolved, settings=plan.resolved.settings.model_copy(update=settings)))


@dataclass(frozen=True)
class _Trial:
    plan: Plan
    fitted: Fitted
    decided: Decided
    test: Sequence[Document]

    @classmethod
    def of(cls, plan: Plan) -> "_Trial":
        with failures_explained():
            try:
                fitted, split = fit(plan)
                return cls(plan, fitted, decide(plan, fitted, split.test), split.test)
            finally:
                forget(plan)

    @property
    def probabilities(self) -> bytes:
        return b"".join(item.labels.tobytes() + item.codes.tobytes() for item in self.decided.probabilities)

    @property
    def predictions(self) -> list[tuple[int | None, bytes]]:
        return [(item.label, item.codes.tobytes()) for item in self.decided.predictions]

    @property
    def losses(self) -> dict[str, float]:
        """The losses of its last epoch."""
        last = (self.fitted.history.curve or [{}])[-1]
        return {name: value for name, value in last.items() if name not in ("stage", "validation", "iterations")}

    def repeats(self, other: "_Trial") -> bool:
        return (self.probabilities, self.predictions) == (other.probabilities, other.predictions)

    def adds_a_loss(self, plain: "_Trial") -> bool:
        """Whether it has a further loss that is not zero, and that moves the model."""
        further = (self.losses[name] for name in self.losses.keys() - plain.losses.keys())
        return any(abs(value) > 1e-7 for value in further) and self.probabilities != plain.probabilities

    def changes(self, plain: "_Trial") -> list[str]:
        ours, theirs = (trial.fitted.model.encoder for trial in (self, plain))
        changed = {
            "encoder": ours and theirs and ours.files.revision != theirs.files.revision,
            "training set": fingerprint(self.fitted.documents) != fingerprint(plain.fitted.documents),
            "gradient": self.adds_a_loss(plain)
            or any(abs(self.losses.get(name, np.inf) - value) > 1e-7 for name, value in plain.losses.items()),
            "predictions": self.predictions != plain.predictions,
        }
        return [name for name, differs in changed.items() if differs]


def _scrambled(corpus: Corpus, seed: int, votes: bool) -> Corpus:
    """The same split, with all the test gold changed and, with `votes`, every vote on a test document."""
    heads, test = corpus.task.schema.heads, corpus.split(seed).test
    answers = Answers.of(test, heads)
    for head in heads:
        for rater in [GOLD, *(answers.raters(head, "labeller") if votes else ())]:
            column = answers.column(head, rater)
            column |= {place: head.other_than(answer) for place, answer in column.items()}
    changed = {document.id: document for document in answers.onto(test, heads)}
    scrambled = copy.copy(corpus)  # with its folds, which are cached
    scrambled.documents = tuple(changed.get(document.id, document) for document in corpus.documents)
    return scrambled


def _well_formed(trial: _Trial) -> bool:
    schema, decided = trial.plan.task.schema, trial.decided
    return len(trial.test) == len(decided.probabilities) == len(decided.predictions) and all(
        chances.labels.shape == (len(schema.labels),)
        and chances.codes.shape == decision.codes.shape == (len(schema.coded_positions(document)), len(schema.outputs))
        and all(((values >= 0) & (values <= 1)).all() for values in (chances.labels, chances.codes))
        and decision.codes.dtype == bool
        and decision.label in (range(len(schema.labels)) or [None])
        for document, chances, decision in zip(trial.test, decided.probabilities, decided.predictions, strict=True)
    )


def _loads_alike(trial: _Trial) -> bool:
    """Whether a named learner's model, made anew from its arrays, gives the same probabilities."""
    model, learner = trial.fitted.model, trial.plan.resolved.learner
    if learner is None:
        return True
    with failures_explained("Its model does not load from its arrays. "):
        loaded = model.from_arrays(learner, model.schema, model.to_arrays(), model.encoder)
        loaded.trained, loaded.calibration = model.trained, model.calibration
        pairs = zip(loaded.predict(trial.test), trial.decided.probabilities, strict=True)
    return all(
        np.allclose(a.labels, b.labels, atol=1e-4) and np.allclose(a.codes, b.codes, atol=1e-4) for a, b in pairs
    )


def _decodes_otherwise(trial: _Trial) -> bool:
    """Whether its decoder changes random probabilities. A barely trained model may give it nothing to fix."""
    draw, plan = np.random.default_rng(0), trial.plan
    noise = [replace(p, codes=draw.random(p.codes.shape, np.float32)) for p in trial.decided.probabilities]
    ours, usual = (m.decode(plan.task.schema, noise) for m in (plan.resolved.decoder, _Plain(Method.Options())))
    return any(a.label != b.label or (a.codes != b.codes).any() for a, b in zip(ours, usual, strict=True))


def _require_repeat(trial: _Trial) -> None:
    plan = trial.plan
    blind = not plan.composition.reads_test_votes
    if not trial.repeats(_Trial.of(replace(plan, corpus=_scrambled(plan.corpus, plan.job.seed, blind)))):
        if trial.repeats(_Trial.of(plan)):
            raise RunError("Its predictions depend on the test labels or votes.")
        raise RunError("The same seed does not repeat. Draw from `run.random(...)`, and keep no state between runs.")


def _changes(plan: Plan, repeat: bool) -> list[str]:
    """What the method changes. A breach of the contract is a RunError."""
    # Without dropout, only a real change can move the baseline's loss. A method's default still stands.
    defaults = [of_part(SHARED, method.defaults.get(plan.profile, {})) for method in plan.resolved.methods]
    trial = _Trial.of(_with(plan, **dict.fromkeys({"dropout", "context_dropout"}.difference(*defaults), 0.0)))
    if not _well_formed(trial):
        raise RunError("Its probabilities or predictions do not have the shapes and ranges that the task needs.")
    if not _loads_alike(trial):
        raise RunError("Its model predicts otherwise once it is saved. Keep all that it has learnt in its arrays.")
    if repeat:
        _require_repeat(trial)
    if plan.composition.kind == "baseline":
        return []
    if plan.resolved.learner:
        return ["predictions"]
    if plan.resolved.settings.solves and any(overrides(method, "losses") for method in plan.resolved.methods):
        # Even a constant loss changes where the solver stops. Only a gradient changes one of Adam's steps.
        elsewhere = _Trial.of(_with(trial.plan, l2_penalty=plan.resolved.settings.l2_penalty / 10)).losses
        if any(abs(value - elsewhere.get(name, value)) < 1e-5 for name, value in trial.losses.items()):
            trial = _Trial.of(_with(trial.plan, solver="adam"))
    plain = _Trial.of(replace(trial.plan, resolved=replace(trial.plan.resolved, methods=[_Plain(Method.Options())])))
    if changes := trial.changes(plain) or ["predictions"] * _decodes_otherwise(trial):
        return changes
    if plan.composition.kind == "control" and any(overrides(method, "views") for method in plan.resolved.methods):
        return ["nothing but the dropout that its view meets"]
    # A trained encoder has dropout of its own, which the tiny one lacks.
    settings = plan.resolved.settings
    has_dropout = settings.dropout or settings.fine_tune or (settings.context_layers and settings.context_dropout)
    if has_dropout and _Trial.of(_with(plan, dropout=settings.dropout or 0.1)).adds_a_loss(plain):
        return ["gradient"]
    raise RunError(
        "It equals the baseline in the encoder, the training set, the gradient and the predictions. If it needs "
        "dropout, set that in its `defaults`."
    )


def _tried(plan: Plan, with_weights: Callable[[], Plan], earlier: Sequence[Plan]) -> list[str]:
    """What the method changes on one more task. Only a breach that an encoder and the whole sample confirm is raised.

    The refit is tried on the first task, and the repeat on the first with each kind of heads and votes.
    """

    def kind(task: Task) -> object:
        return [(head.unit, head.kind) for head in task.schema.heads], bool(task.labellers or task.crowd)

    def changes(plan: Plan) -> list[str]:
        repeat = all(kind(plan.task) != kind(other.task) for other in earlier)
        return _changes(_with(plan, refit=False) if earlier else plan, repeat)

    with suppress(RunError, InputError):
        return changes(_Small(**vars(replace(plan))))
    with suppress(RunError, InputError):
        return changes(_Small(**vars(with_weights())))
    return changes(with_weights())


@checked
def check(
    method: MethodSpec, task: Tasks | None = None, *, profile: str = "light", settings: Values | None = None
) -> Result:
    """Tries a method on the sample of every task that it fits, or of those named. Breaches stand under `failed`."""
    session, text, given = Session(), SampleText("vocabulary"), settings or {}
    specs: list[TaskSpec] = as_list(task or list(plugins.registry(Task).classes))
    name, passed = session.composition(method).name, list[Plan]()
    settings = {**{key: value for key, value in _QUICK.items() if key.partition(".")[2] not in given}, **given}
    # Few epochs must not bring minibatches where a run would use the solver.
    usual = session.composition(method).resolve(session.task(specs[0]), profile, given).settings
    settings.setdefault("shared.solver", usual.solver)
    changes, unfit, failed = dict[str, list[str]](), dict[str, str](), dict[str, str]()
    with tempfile.TemporaryDirectory(prefix="bench-check-") as scratch:

        def with_weights(job: Job) -> Plan:
            """Importing transformers takes longer than most checks, so only a method that needs it gets an encoder."""
            if lacks(Path(scratch)):
                write_tiny_encoder(Path(scratch), (text.post(None) for _ in range(200)))
            return session.plan(job)

        options = Options.of(sample=True, profile=profile, settings=settings, encoder=scratch, results=scratch)
        jobs = [Job(spec, method, 0, options) for spec in specs]
        session.check_names(jobs)
        for job in jobs:
            task_name = session.task(job.task).name
            try:
                changes[task_name] = _tried(
                    plan := session.plan(job, HashedWords()), partial(with_weights, job), passed
                )
                passed.append(plan)
            except Unfit as error:
                unfit[task_name] = f"{error.reason}."
            except RunError as error:
                if os.environ.get(DEBUG):
                    raise
                failed[task_name] = str(error)
    if not (changes or failed):
        raise InputError(f"{name} fits none of these tasks. On {next(iter(unfit))}, {next(iter(unfit.values()))}")
    rows = [
        *((task_name, "passed", f"Changes: {', '.join(what) or 'nothing'}.") for task_name, what in changes.items()),
        *((task_name, "FAILED", reason) for task_name, reason in failed.items()),
        *((task_name, "does not fit", reason.capitalize()) for task_name, reason in unfit.items()),
    ]
    verdict = Text(f"{name} {'breaks' if failed else 'meets'} the contract.")
    breaches = [{"task": task_name, "message": reason} for task_name, reason in failed.items()]
    values_ = {"method": name, "passed": changes, "unfit": unfit, "failed": breaches}
    return Result(values_, [Grid("", ("Task", "Result", "Detail"), rows), verdict])
