"""Carries out one plan: fit, predict, score, record."""

import platform
import time
from datetime import UTC, datetime
from functools import cache
from importlib import metadata

import torch

from bench.data.tallies import tallies
from bench.display.console import listening, say, warn
from bench.exceptions import InputError
from bench.model.hardware import Hardware, main_lock, on_main, processes
from bench.records.held_out import held_out_tables
from bench.records.outcomes import TestDocuments
from bench.records.prediction_tables import write_predictions
from bench.records.predictions import read_decided, write_decided
from bench.records.record import EncoderUsed, Record, read_record
from bench.records.versions import NewerFormat
from bench.runs import saved_models
from bench.runs.failures import failures_explained
from bench.runs.plan import Plan, declaration
from bench.runs.requirements import run_warnings
from bench.runs.search import search
from bench.runs.trial import decide, fit, forget, validation_score, with_all_votes
from bench.runs.zero_shot import described
from bench.scoring.metrics import Scorer
from bench.scoring.reliability import assess
from bench.training.solver import NOT_CONVERGED
from bench.training.unread import unread_share

_LIBRARIES = "weaksup-bench", "torch", "transformers", "accelerate", "tokenizers", "numpy", "scikit-learn", "sentencex"
_version = cache(metadata.version)


def finished(plan: Plan, say_why: bool = False) -> Record | None:
    """The record that stands for this plan, if it and all that the job also asks for are there, and whole."""
    if plan.job.options.force or not plan.path.exists():
        return None
    try:
        record = read_record(plan.path)
        expected = {"key": plan.key, **plan.description}
        if record is None or record.model_dump(include=set(expected)) != expected:
            return None
        places = [plan.corpus.places[document.id] for document in plan.corpus.split(plan.job.seed).test]
        if places != list(zip(record.documents.position, record.documents.group, strict=True)):
            raise InputError(f"{plan.path} is damaged: its test documents are not this run's. Run it again.")
        if record.encoder.revision and record.encoder.revision != plan.find_encoder().revision:
            return None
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
    on_one_core = processes().device.type == "cpu" and torch.get_num_threads() == processes().num_processes == 1
    clock = time.process_time if on_one_core else time.monotonic
    started, schema = clock(), plan.task.schema
    tuning = search(plan) if plan.job.trials else None
    chosen = plan.with_settings(tuning.chosen) if tuning else plan
    with listening() as heard:
        fitted, split = fit(chosen)
    if chosen.resolved.settings.solves and not fitted.solved:  # a loss has needed minibatches
        chosen = plan.with_settings({**(tuning.chosen if tuning else {}), "shared.solver": "adam"})
    decided = {"validation": decide(chosen, fitted, split.validation), "test": decide(chosen, fitted, split.test)}
    validation, test = validation_score(chosen, fitted), decided["test"]
    revision, commit = (fitted.files.revision, fitted.files.commit) if fitted.files else (None, None)

    def keep() -> Record:
        scorer, documents, hardware = Scorer(schema), with_all_votes(chosen), Hardware.detect(chosen.resolved.settings)
        outcomes = scorer.outcomes(split.test, test.predictions)
        of_probabilities, bins = assess(schema, split.test, test.probabilities)
        unasked = described(plan.task.labellers).keys() - plan.describers
        of_votes = plan.corpus.vote_warnings(plan.labellers) if plan.composition.reads_votes else ()
        record = Record(
            key=plan.key,
            **plan.description,
            metrics=scorer.scores(outcomes) | of_probabilities,
            reliability=bins,
            confusion=scorer.confusion(outcomes),
            violations=scorer.violations(outcomes.codes.sum(0)),
            rule_violations=scorer.rule_violations(split.test, test.predictions),
            validation=validation,
            trained=list(fitted.model.trained),
            notes=dict(fitted.notes),
            warnings=[*of_votes, *run_warnings([plan]), *{NOT_CONVERGED}.intersection(heard)],
            corrected_test_gold=sum(document.corrected for document in split.test),
            gold_documents=len(split.train),
            gold_total=len(split.train) + sum(map(schema.is_gold, split.validation)),
            refit=fitted.refit,
            unread_share=unread_share(fitted.model.encoder, schema, documents),
            reads_test_votes=plan.composition.reads_test_votes,
            labellers=tallies(schema, documents, plan.task.labellers, unasked),
            code_votes=plan.code_votes,
            calibration=fitted.model.calibration,
            best_epoch=fitted.history.best_epoch,
            curve=[{name: round(value, 4) for name, value in epoch.items()} for epoch in fitted.history.curve],
            seconds=round(clock() - started, 2),
            resumed_from_epoch=fitted.history.resumed_from,
            finished=datetime.now(UTC).isoformat(timespec="milliseconds"),
            settings=chosen.settings,
            ignored=sorted(plan.composition.ignored),
            tuning=tuning,
            schema=schema,
            declaration=declaration(plan.task, plan.profile),
            own_pools=sorted(plan.pools.keys() & plan.job.options.pools.keys()),
            encoder=EncoderUsed(name=plan.encoder_name, revision=revision, commit=commit),
            versions={"python": platform.python_version(), **{name: _version(name) for name in _LIBRARIES}},
            precision=hardware.precision,
            hardware={
                "device": hardware.name,
                "processes": processes().num_processes,
                "threads": torch.get_num_threads(),
                "bf16": hardware.bf16,
            },
            documents=TestDocuments.of([plan.corpus.places[document.id] for document in split.test], outcomes),
        )
        if plan.job.save is not None:
            held_out = held_out_tables(plan.corpus, test, record, bool(plan.labellers))
            saved_models.save(plan.job.save, fitted.model, chosen, record, held_out)
        record = record.model_copy(update={"predictions_checksum": write_decided(plan.path, plan.key, decided)})
        record.write(plan.path)
        return record

    record = on_main(keep)
    forget(chosen)
    return record
