"""Carries out one plan: fit, predict, score, record."""

import platform
import time
from datetime import UTC, datetime
from functools import cache
from importlib import metadata

import torch

from bench.data.tallies import tallies
from bench.display.console import say, warn
from bench.exceptions import InputError
from bench.model.hardware import Hardware, main_lock, on_main, processes
from bench.records.held_out import held_out_tables
from bench.records.outcomes import TestDocuments
from bench.records.prediction_tables import write_predictions
from bench.records.predictions import read_decided, write_decided
from bench.records.record import EncoderUsed, Record, Tuning, read_record
from bench.records.versions import NewerFormat
from bench.runs import saved_models
from bench.runs.cautions import run_warnings
from bench.runs.failures import failures_explained
from bench.runs.plan import PROTOCOL, Plan, declaration
from bench.runs.search import search
from bench.runs.trial import decide, fit, forget, validation_score, with_all_votes
from bench.runs.zero_shot import described
from bench.scoring.final import final_scores
from bench.scoring.reliability import assess
from bench.training.unread import unread_share


@cache
def _versions() -> dict[str, str]:
    libraries = "weaksup-bench torch transformers accelerate tokenizers numpy scikit-learn sentencex"
    return {"python": platform.python_version(), **{name: metadata.version(name) for name in libraries.split()}}


def finished(plan: Plan, say_why: bool = False) -> Record | None:
    """The record that stands for this plan, if it and all that the job also asks for are there, and whole."""
    if plan.job.options.force or not plan.path.exists():
        return None
    try:
        record = read_record(plan.path)
        if record is None or record.key != plan.key:
            return None
        if record.encoder.revision and record.encoder.revision != plan.find_encoder().revision:
            return None
        if not plan.describes(record):
            raise InputError(f"{plan.path} is damaged: it does not describe the run whose key it has. Run it again.")
        decided = read_decided(plan.path, record)
    except NewerFormat:
        raise
    except InputError as error:
        if say_why:
            warn(str(error))
        return None
    saved = plan.job.save is None or saved_models.holds(plan.job.save, record, plan)
    return record if saved and (decided or plan.job.predictions is None) else None


def execute(plan: Plan) -> Record:
    """Reuses, continues or starts a run. Another command at the same run is waited for."""
    with main_lock("run", str(plan.path.resolve())), failures_explained(f"{plan.title} failed. "):
        record = on_main(lambda: finished(plan, say_why=True))
        if record is None:
            if plan.job.options.force:
                on_main(lambda: forget(plan))
            record = _run(plan)
            score = record.metrics.get(plan.task.schema.metric)
            result = "no test labels" if score is None else f"{plan.task.schema.metric} {score:.3f}"
            say(f"{plan.title}: {result} ({record.seconds:.0f} s)")
        else:
            say(f"{plan.title}: reused")
        if plan.job.predictions is not None and processes().is_main_process:
            decided = read_decided(plan.path, record) or {}
            write_predictions(plan.job.predictions, plan.corpus, decided["test"])
    return record


def _run(plan: Plan) -> Record:
    started = time.monotonic()
    tuning: Tuning | None = search(plan) if plan.job.trials else None
    chosen = plan.with_settings(tuning.chosen) if tuning else plan
    fitted, split = fit(chosen)
    decided = {"validation": decide(chosen, fitted, split.validation), "test": decide(chosen, fitted, split.test)}
    validation = validation_score(chosen, fitted)
    job, task, history = plan.job, plan.task, fitted.history

    def keep() -> Record:
        scores = final_scores(task.schema, split.test, decided["test"].predictions)
        of_probabilities, bins = assess(task.schema, split.test, decided["test"].probabilities)
        documents = with_all_votes(chosen)
        unread = unread_share(fitted.model.encoder, task.schema, documents)
        hardware = Hardware.detect(chosen.resolved.settings)
        record = Record(
            key=plan.key,
            task=task.name,
            method=plan.composition.name,
            seed=job.seed,
            profile=plan.profile,
            sample=plan.corpus.sample,
            study=plan.study,
            kind=plan.composition.kind,
            labels=plan.budget.labels,
            gold=plan.budget.gold,
            fold=split.fold,
            metrics={**scores.metrics, **of_probabilities},
            reliability=bins,
            confusion=scores.confusion,
            violations=scores.violations,
            rule_violations=scores.rule_violations,
            validation=validation,
            trained=list(fitted.model.trained),
            notes=dict(fitted.notes),
            warnings=[*plan.corpus.gold_copies * plan.composition.reads_votes, *run_warnings([plan])],
            corrected_test_gold=sum(document.corrected for document in split.test),
            gold_documents=len(split.train),
            gold_total=len(split.train) + sum(map(task.schema.is_gold, split.validation)),
            refit=fitted.refit,
            unread_share=unread,
            reads_test_votes=any(method.needs.test_votes for method in chosen.resolved.methods),
            labellers=tallies(
                task.schema, documents, task.labellers, described(task.labellers).keys() - plan.describers
            ),
            code_votes=plan.code_votes,
            calibration=fitted.model.calibration,
            best_epoch=history.best_epoch,
            curve=[{name: round(value, 4) for name, value in epoch.items()} for epoch in history.curve],
            seconds=round(time.monotonic() - started, 2),
            resumed_from_epoch=history.resumed_from,
            finished=datetime.now(UTC).isoformat(timespec="milliseconds"),
            settings=chosen.settings,
            overridden=dict(plan.overridden),
            ignored=sorted(plan.composition.ignored),
            tuning=tuning,
            schema=task.schema,
            task_version=task.version,
            declaration=declaration(task, plan.profile),
            fingerprint=plan.corpus.fingerprint,
            pools=dict(plan.pools),
            own_pools=sorted(plan.pools.keys() & job.options.pools.keys()),
            encoder=EncoderUsed(
                name=plan.encoder_name,
                revision=fitted.files.revision if fitted.files else None,
                commit=fitted.files.commit if fitted.files else None,
            ),
            method_source=plan.composition.source,
            protocol=PROTOCOL,
            versions=_versions(),
            precision=hardware.precision,
            hardware={
                "device": hardware.name,
                "processes": processes().num_processes,
                "threads": torch.get_num_threads(),
                "bf16": hardware.bf16,
            },
            documents=TestDocuments.of(*plan.tested, scores.outcomes),
        )
        if job.save is not None:
            held_out = held_out_tables(plan.corpus, decided["test"], record, bool(plan.labellers))
            saved_models.save(job.save, fitted.model, chosen, record, held_out)
        record = record.model_copy(update={"predictions_checksum": write_decided(plan.path, plan.key, decided)})
        record.write(plan.path)
        return record

    record = on_main(keep)
    forget(chosen)
    return record
