"""Fits a plan's method, and decides on documents with it. A run does that once, and a search for each trial."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench.data.documents import Document
from bench.data.labellers import keeping_votes, owner_of, voters_of, with_votes
from bench.data.splits import Split
from bench.data.text import prepare
from bench.display.console import plural, say
from bench.model.encoder import Encoder
from bench.model.files import FilesOnDemand
from bench.model.hardware import processes
from bench.model.tokens import ExtraTokens
from bench.records.predictions import Decided
from bench.runs.plan import Plan
from bench.runs.simulated_expert import bought
from bench.runs.zero_shot import zero_shot_votes
from bench.scoring.metrics import Scorer
from bench.storage import cache_folder, digest
from bench.training.fitting import Fitted, Fitting


def encoder_of(plan: Plan) -> Encoder:
    task = plan.task
    files = plan.encoder or FilesOnDemand(plan.encoder_name, plan.find_encoder)
    return Encoder(files, ExtraTokens(plan.corpus.speakers, task.markers), plan.resolved.settings)


def _checkpoints(plan: Plan) -> Path:
    return cache_folder("checkpoints") / digest(plan.key, str(plan.path.resolve()))


def with_all_votes(plan: Plan) -> list[Document]:
    votes = zero_shot_votes(plan.corpus.documents, plan.task.labellers, plan.describers)
    return with_votes(plan.prepared, votes)


def _with_chosen_votes(plan: Plan) -> list[Document]:
    documents, chosen = with_all_votes(plan), plan.labellers
    if not plan.resolved.settings.labellers:
        return documents
    kept = {voter for voter in voters_of(documents) if owner_of(voter, plan.task.labellers) in chosen}
    return [keeping_votes(document, kept.__contains__) for document in documents]


def fit(plan: Plan, may_refit: bool = True, checkpoints: Path | None = None) -> tuple[Fitted, Split]:
    """Trains the plan's method. `forget` then drops its checkpoints, unless the caller has a folder for them."""
    settings, methods = plan.resolved.settings, plan.resolved.methods
    pools: dict[str, tuple[Document, ...]] = {name: () for method in methods for name in method.needs.optional_pools}
    notes = {}
    for name in plan.pools:
        pool, kept = plan.corpus.pool(name), plan.materials.pool(plan.corpus, name, plan.job.seed)
        if dropped := sum(len(d.segments) for d in pool) - sum(len(d.segments) for d in kept):
            notes[f"held-out texts dropped from {name}"] = float(dropped)
            say(f"The pool '{name}' loses {plural(dropped, 'text')} of validation or test documents in this run.")
        pools[name] = tuple(prepare(document, settings, plan.task.schema.has_passages) for document in kept)
    encoder = encoder_of(plan)
    split = plan.split(_with_chosen_votes(plan), partial(bought, plan, encoder) if plan.selector else None)
    # --labels counts the documents that train, so validation's must not join them.
    refit = may_refit and settings.refit and plan.composition.refits and not plan.budget.labels
    fitted = Fitting(plan.task, split, encoder, plan.job.seed, checkpoints or _checkpoints(plan)).fit(
        methods, pools, plan.title, refit
    )
    fitted.notes.update(notes)
    files = encoder.files.used if isinstance(encoder.files, FilesOnDemand) else encoder.files
    return replace(fitted, files=files), split


def forget(plan: Plan) -> None:
    if processes().is_main_process:
        shutil.rmtree(_checkpoints(plan), ignore_errors=True)


def decide(plan: Plan, fitted: Fitted, documents: Sequence[Document]) -> Decided:
    probabilities = fitted.predict(documents)
    predictions = plan.resolved.decoder.decode(plan.task.schema, probabilities)
    return Decided([plan.corpus.places[document.id][0] for document in documents], probabilities, predictions)


def validation_score(plan: Plan, fitted: Fitted) -> dict[str, float]:
    """The decoded predictions' validation score. It is empty for a control that trained on the validation labels."""
    documents, scorer = fitted.validation.documents, Scorer(plan.task.schema)
    if not documents:
        return {}
    metric = fitted.validation.metric
    return {metric: scorer.score(metric, documents, decide(plan, fitted, documents).predictions)}
