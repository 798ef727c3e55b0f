"""`bench check`: the contract that every method must meet, tried on the samples with a tiny random encoder."""

import copy
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bench.data.corpus import Corpus
from bench.data.documents import Document, Segment, fingerprint
from bench.data.schema import Schema
from bench.data.task import Task
from bench.data.text import prepare
from bench.display.blocks import Grid, Text
from bench.display.console import DEBUG
from bench.display.result import Result
from bench.exceptions import InputError, RunError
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
from bench.settings import SHARED, Values
from bench.training.fitting import Fitted
from bench.training.learner import Learner
from bench.training.method import Method, overrides

_QUICK: Values = {
    "epochs": 2,
    "min_epoch_steps": 4,
    "first_stage": 0.5,
    "batch_size": 8,
    "uncoded_batch_size": 64,
    "context_feed_forward": 32,
    "lr": 1e-3,
}
_DROPOUTS = ("dropout", "context_dropout")
"""They are off unless the method sets them. Without dropout, only a real change can move the baseline's loss."""


class _Plain(Method):
    name = "plain"
    kind = "baseline"


@dataclass(frozen=True)
class _Trial:
    fitted: Fitted
    decided: Decided
    test: Sequence[Document]

    @classmethod
    def of(cls, plan: Plan) -> "_Trial":
        with failures_explained():
            try:
                fitted, split = fit(plan)
                return cls(fitted, decide(plan, fitted, split.test), split.test)
            finally:
                forget(plan)

    @property
    def probabilities(self) -> bytes:
        return b"".join(item.labels.tobytes() + item.codes.tobytes() for item in self.decided.probabilities)

    @property
    def predictions(self) -> list[tuple[int | None, bytes]]:
        return [(item.label, item.codes.tobytes()) for item in self.decided.predictions]

    def repeats(self, other: "_Trial") -> bool:
        return (self.probabilities, self.predictions) == (other.probabilities, other.predictions)

    def changes(self, plain: "_Trial") -> list[str]:
        encoder, plain_encoder = self.fitted.model.encoder, plain.fitted.model.encoder
        if not (self.fitted.history.curve and encoder and plain_encoder):
            return ["predictions"] if self.probabilities != plain.probabilities else []
        ours, theirs = self.fitted.history.curve[-1], plain.fitted.history.curve[-1]
        changed = {
            "encoder": encoder.files.revision != plain_encoder.files.revision,
            "training set": fingerprint(self.fitted.documents) != fingerprint(plain.fitted.documents),
            "gradient": any(
                abs(ours.get(n, np.inf) - theirs[n]) > 1e-7 for n in theirs.keys() - {"stage", "validation"}
            ),
            "predictions": self.predictions != plain.predictions,
        }
        return [name for name, differs in changed.items() if differs]


def _scrambled(corpus: Corpus, seed: int, votes: bool) -> Corpus:
    """The same split, with every test label and code changed and, with `votes`, every vote on a test document."""
    schema, test = corpus.task.schema, {document.id for document in corpus.split(seed).test}

    def flipped(segment: Segment) -> Segment:
        every = frozenset(schema.codes)
        opposite = {name: every - vote for name, vote in segment.votes.items() if not isinstance(vote, str)}
        cast = opposite if votes else segment.votes
        return replace(segment, codes=None if segment.codes is None else every - segment.codes, votes=cast)

    def other(document: Document) -> Document:
        label = document.label and schema.labels[schema.labels.index(document.label) - 1]
        cast = {name: schema.labels[schema.labels.index(vote) - votes] for name, vote in document.votes.items()}
        return replace(document, label=label, segments=tuple(map(flipped, document.segments)), votes=cast)

    scrambled = copy.copy(corpus)  # with its folds, which are cached
    scrambled.documents = tuple(other(d) if d.id in test else d for d in corpus.documents)
    return scrambled


def _well_formed(plan: Plan, decided: Decided, schema: Schema) -> bool:
    documents = [prepare(plan.corpus.documents[i], plan.resolved.settings, False) for i in decided.positions]
    if not len(documents) == len(decided.probabilities) == len(decided.predictions):
        return False
    return all(
        chances.labels.shape == (len(schema.labels),)
        and chances.codes.shape == decision.codes.shape == (len(schema.coded_positions(document)), len(schema.outputs))
        and all(((values >= 0) & (values <= 1)).all() for values in (chances.labels, chances.codes))
        and decision.codes.dtype == bool
        and decision.label in (range(len(schema.labels)) or [None])
        for document, chances, decision in zip(documents, decided.probabilities, decided.predictions, strict=True)
    )


def _loads_alike(plan: Plan, trial: _Trial) -> bool:
    """Whether a named learner's model, made anew from its arrays, gives the same probabilities."""
    model, learner = trial.fitted.model, next((m for m in plan.resolved.methods if isinstance(m, Learner)), None)
    if learner is None:
        return True
    with failures_explained("Its model does not load from its arrays. "):
        loaded = model.from_arrays(learner, model.schema, model.to_arrays(), model.encoder)
        loaded.trained, loaded.calibration = model.trained, model.calibration
        pairs = zip(loaded.predict(trial.test), trial.decided.probabilities, strict=True)
    return all(
        np.allclose(a.labels, b.labels, atol=1e-4) and np.allclose(a.codes, b.codes, atol=1e-4) for a, b in pairs
    )


def _decodes_otherwise(plan: Plan, trial: _Trial) -> list[str]:
    """A barely trained model may give a decoder nothing to fix, so it also meets random probabilities."""
    draw = np.random.default_rng(0)
    noise = [replace(p, codes=draw.random(p.codes.shape, np.float32)) for p in trial.decided.probabilities]
    pairs = zip(plan.resolved.decoder.decode(plan.task.schema, noise), (p.threshold() for p in noise), strict=True)
    return ["predictions"] if any(a.label != b.label or (a.codes != b.codes).any() for a, b in pairs) else []


def _changes(session: Session, plan: Plan) -> list[str]:
    """What the method changes. A breach of the contract is a RunError."""
    trial = _Trial.of(plan)
    if not _well_formed(plan, trial.decided, plan.task.schema):
        raise RunError("Its probabilities or predictions do not have the shapes and ranges that the task needs.")
    if not _loads_alike(plan, trial):
        raise RunError("Its model predicts otherwise once it is saved. Keep all that it has learnt in its arrays.")
    blind = not any(method.needs.test_votes for method in plan.resolved.methods)
    if not trial.repeats(_Trial.of(replace(plan, corpus=_scrambled(plan.corpus, plan.job.seed, blind)))):
        if trial.repeats(_Trial.of(plan)):
            raise RunError("Its predictions depend on the test labels or votes.")
        raise RunError("The same seed does not repeat. Draw from `run.random(...)`, and keep no state between runs.")
    if plan.composition.kind == "baseline":
        return []
    plain = session.plan(replace(plan.job, method=_Plain))
    changes = trial.changes(
        _Trial.of(replace(plain, resolved=replace(plain.resolved, settings=plan.resolved.settings)))
    )
    if not changes and plan.composition.kind == "control" and any(overrides(m, "views") for m in plan.resolved.methods):
        return ["nothing but the dropout that its view meets"]
    if not (changes := changes or _decodes_otherwise(plan, trial)):
        raise RunError(
            "It equals the baseline in the encoder, the training set, the gradient and the predictions. If it needs "
            "dropout, set that in its `defaults`."
        )
    return changes


def check(
    method: MethodSpec, task: Tasks | None = None, *, profile: str = "light", settings: Values | None = None
) -> Result:
    """Tries a method on the sample of every task that it fits, or of those named. Breaches stand under `failed`."""
    session = Session()
    specs: list[TaskSpec] = as_list(task or list(plugins.registry(Task).classes))
    composition = session.composition(method)
    name, defaults = composition.name, {key for part in composition.classes for key in part.defaults.get(profile, {})}
    no_dropout = {key: 0.0 for key in _DROPOUTS if defaults.isdisjoint((key, f"{SHARED}.{key}"))}
    changes: dict[str, list[str]] = {}
    unfit: dict[str, str] = {}
    failed: dict[str, str] = {}
    with tempfile.TemporaryDirectory(prefix="bench-check-") as scratch:
        for spec in specs:
            values = {**_QUICK, **no_dropout, **(settings or {}), "encoder": scratch}
            job = Job(spec, method, 0, Options.of(sample=True, profile=profile, settings=values, results=scratch))
            session.check_names([job])
            corpus = session.corpus(spec, job.options)
            write_tiny_encoder(Path(scratch), (s.text for document in corpus.documents for s in document.segments))
            try:
                changes[corpus.task.name] = _changes(session, session.plan(job))
            except Unfit as error:
                unfit[corpus.task.name] = f"{error.reason}."
            except RunError as error:
                if os.environ.get(DEBUG):
                    raise
                failed[corpus.task.name] = str(error)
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
