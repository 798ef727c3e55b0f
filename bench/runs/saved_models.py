"""A trained model as a folder of safetensors and JSON. It names no path, and loading it runs no code from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from bench.data.documents import Segment
from bench.data.labellers import CROWD, Labeller
from bench.data.tables.cohorts import COLUMNS
from bench.data.tables.remembered import Export
from bench.data.task_file import OwnTask
from bench.data.text import whole_text_key
from bench.exceptions import InputError
from bench.model.encoder import Encoder
from bench.model.features import Vectors
from bench.model.files import copy_files, in_folder
from bench.model.hub import encoder_name
from bench.model.network import Network
from bench.model.tokens import ExtraTokens
from bench.records.held_out import Tables, write_held_out
from bench.records.manifest import CORRECTED, MANIFEST, Manifest, read_manifest
from bench.records.model_folder import (
    ENCODER,
    WEIGHTS,
    checksums,
    describer_folder,
    keep_users_files,
    require_whole,
    saving_lock,
    set_other_work_aside,
    share_encoder,
)
from bench.records.record import Record
from bench.runs import plugins
from bench.runs.cohort_votes import unanswered_shares
from bench.runs.method_source import source_digest, source_digests
from bench.runs.plan import Plan
from bench.runs.zero_shot import described
from bench.settings import Settings, distinctive, of_part, pick
from bench.storage import digest, keep_access, replacing
from bench.training.classifier import Classifier
from bench.training.label_model import LabelModel
from bench.training.method import Method, overrides
from bench.training.replacement import Replacement, reads_vectors

_EXPERIMENT = {
    *("method", "method_source", "protocol", "labels", "gold"),
    *("fingerprint", "declaration", "sample", "pools", "code_votes"),
}


@dataclass(frozen=True)
class SavedModel:
    manifest: Manifest
    settings: Settings
    model: Classifier | Replacement
    decoder: Method


class SharedVectors:
    """Frozen vectors of one cohort, kept in memory for the next seed with the same encoder, and never on disk."""

    def __init__(self) -> None:
        self._last: dict[str, Vectors] = {}

    def __call__(self, encoder: Encoder, segments: Sequence[Segment]) -> Vectors:
        if encoder.files.revision not in self._last:
            self._last = {encoder.files.revision: encoder.encode(segments)}
        return self._last[encoder.files.revision]


def _voters(plan: Plan) -> list[str]:
    """Those whose votes the model needs on a cohort."""
    return plan.labellers if any(method.needs.test_votes for method in plan.resolved.methods) else []


def _labellers(plan: Plan) -> dict[str, Labeller]:
    """With no path."""
    own, read = plan.task.labellers, _voters(plan)
    return {n: replace(own[n], encoder=encoder_name(own[n].encoder), file=own[n].file and n) for n in own if n in read}


def _table_of(plan: Plan) -> dict[str, Any]:
    """What a manifest keeps of how a user's files are written."""
    task, reads_crowd = plan.task, CROWD in _voters(plan)
    if not isinstance(task, OwnTask):
        return {}
    named = {**{name: [own] for name, own in task.dialect.columns.items()}, **task.dialect.several}
    unread = () if task.schema.codes else ("role",)
    crowd = {"crowd_file": replace(task.crowd_file, file=None)} if reads_crowd and task.crowd_file else {}
    columns = {name: own for name, own in named.items() if name in COLUMNS and name not in unread}
    export = Export.of([] if plan.corpus.sample else task.tables, task.dialect)
    return {"columns": columns, "header_row": task.dialect.header_row, "export": export, **crowd}


def _has_people(plan: Plan) -> bool:
    """Copies of one text share a group too, and are not counted."""
    texts = {(document.group, whole_text_key(document)) for document in plan.corpus.documents if document.group}
    return len(texts) > len(dict(texts))


def _counts(plan: Plan, record: Record) -> dict[str, int]:
    documents = plan.corpus.documents
    changed = sum(document.corrected for document in documents)
    return {
        "documents in the task": len(documents),
        "segments": sum(len(document.segments) for document in documents),
        "groups": len({group for _, group in plan.corpus.places.values()}),
        "documents with gold": sum(map(plan.task.schema.is_gold, documents)),
        "gold documents that a seed trains or validates on": record.gold_total or 0,
        **({CORRECTED: changed} if changed else {}),
        "labellers that it learns from": len(plan.labellers),
    }


def save(folder: Path, model: Classifier | Replacement, plan: Plan, record: Record, held_out: Tables) -> None:
    with saving_lock(folder):
        set_other_work_aside(folder, record.task, record.sample, record.task_schema)
        _save(folder, model, plan, record, held_out)


def _save(folder: Path, model: Classifier | Replacement, plan: Plan, record: Record, held_out: Tables) -> None:
    resolved = plan.resolved
    follows = model.method.label_model.name if isinstance(model, Replacement) and model.method.follows else None
    labellers = _labellers(plan)
    with replacing(folder) as scratch:
        scratch.mkdir()
        keep_access(folder, scratch)
        if isinstance(model, Classifier):
            model.encoder.save(model.backbone or model.encoder.load(), scratch / ENCODER)
            arrays = {name: value.cpu().numpy() for name, value in model.network.state_dict().items()}
            extra, width, fitter = model.encoder.extra, model.network.width, None
        else:
            arrays = {name: np.ascontiguousarray(value) for name, value in model.arrays.items()}
            extra, width, fitter = ExtraTokens(), 0, model.method.name
            if model.encoder:
                model.encoder.save(model.encoder.load(), scratch / ENCODER)
                extra = model.encoder.extra
        decoder = resolved.decoder.name if overrides(resolved.decoder, "decode") else None
        for number, name in enumerate(described(labellers)):
            copy_files(plan.describers[name].files, scratch / describer_folder(number))
        called = [type(method) for method in resolved.methods if method.name in (fitter, decoder, follows)]
        reads_roles = bool(extra.speakers or record.task_schema.coded_role)
        write_held_out(scratch, held_out)
        save_file(arrays, scratch / WEIGHTS)
        manifest = Manifest(
            **record.model_dump(
                include={"key", "task", "method", "seed", "sample", "trained", "settings", "finished", "precision"}
            ),
            schema=record.task_schema,
            extra_tokens=extra,
            width=width,
            calibration=model.calibration,
            fitter=fitter,
            decoder=decoder,
            label_model=follows,
            labellers=labellers,
            readings={name: plan.describers[name].reading for name in described(labellers)},
            crowd=CROWD in _voters(plan),
            **_table_of(plan),
            roles=sorted({s.role or "" for d in plan.corpus.documents for s in d.segments}) if reads_roles else None,
            has_people=_has_people(plan),
            unanswered=unanswered_shares(plan.corpus.documents, plan.task.schema, labellers) if _voters(plan) else {},
            counts=_counts(plan, record),
            plug_ins=[method.name for method in called if not plugins.is_built_in(method)],
            sources={method.name: source_digest(method) for method in called},
            experiment=digest(
                distinctive(record.settings),
                record.task_schema.declared(),
                record.model_dump(mode="json", include=_EXPERIMENT),
            ),
            checksums=checksums(scratch),
        )
        manifest.write(scratch)
        keep_users_files(folder, scratch)
        share_encoder(scratch, manifest.checksums)


def holds(folder: Path, record: Record, plan: Plan) -> bool:
    """Whether the folder has the model that this record is of, whole, and reads a cohort as the task now would."""
    try:
        manifest = read_manifest(folder)
    except InputError:
        return False
    expected = {"key": record.key, "finished": record.finished, "labellers": _labellers(plan), **_table_of(plan)}
    return all(getattr(manifest, name) == value for name, value in expected.items()) and (
        manifest.checksums == checksums(folder)
    )


def load(folder: Path, plugin: str | None = None, changed_method: bool = False) -> SavedModel:
    """`plugin` is the file of a method that is not installed, where the model needs its code.

    With `changed_method`, that code need not be the one that the model was saved with.
    """
    manifest = read_manifest(folder)
    require_whole(folder, manifest)
    given = plugins.find(Method, plugin, any_name=True) if plugin else None
    known = {**plugins.registry(Method).classes, **({given.name: given} if given else {})}

    def method(name: str | None) -> Method:
        if name is None:
            return Method(Method.Options())
        found = known.get(name)
        if found is None or (name in manifest.plug_ins and plugins.is_built_in(found)):
            raise InputError(f"{folder} needs the method '{name}'. Install it, or name its file with --method.")
        # Tests hold the built-in methods to the predictions of every released model.
        unchecked = changed_method or plugins.is_built_in(found)
        if not unchecked and manifest.sources.get(name) not in source_digests(found):
            raise InputError(
                f"The method '{name}' has changed since {folder} was saved, and may misread its weights. Name the file "
                "as it was with --method, save the model again, or add --changed-method to predict with this code."
            )
        return found(pick(found.Options, of_part(name, manifest.settings)))

    precision = "auto" if manifest.precision == "bf16" else manifest.precision  # bf16 where the device has it
    settings = pick(Settings, {**manifest.shared_settings, "token_budget": 0, "precision": precision})
    arrays, schema = load_file(folder / WEIGHTS), manifest.task_schema

    def encoder() -> Encoder:
        return Encoder(in_folder(folder / ENCODER, settings.encoder), manifest.extra_tokens, settings)

    if manifest.fitter:
        fitter = method(manifest.fitter)
        if isinstance(followed := method(manifest.label_model), LabelModel):
            fitter.label_model = followed
        own = encoder() if reads_vectors(fitter) else None
        replacement = Replacement(fitter, schema, arrays, own, manifest.trained, manifest.calibration)
        return SavedModel(manifest, settings, replacement, method(manifest.decoder))
    network = Network(manifest.width, schema, settings)
    try:
        network.load_state_dict({name: torch.from_numpy(value) for name, value in arrays.items()})
    except (RuntimeError, SafetensorError):
        raise InputError(f"{folder}: {MANIFEST} does not describe its weights. Copy the model again.") from None
    classifier = Classifier(schema, encoder(), None, network, manifest.calibration).eval()
    return SavedModel(manifest, settings, classifier, method(manifest.decoder))
