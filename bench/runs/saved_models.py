"""A trained model as a folder of safetensors and JSON. It names no path, and loading it runs no code from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bench.data.documents import Segment
from bench.data.labellers import CROWD, Labeller
from bench.data.tables.remembered import Export
from bench.data.task_file import OwnTask
from bench.data.text import whole_text_key
from bench.exceptions import InputError
from bench.model.encoder import Encoder
from bench.model.features import Vectors
from bench.model.files import ENCODER, EncoderFiles, copy_files, in_folder
from bench.model.given_vectors import GivenVectors
from bench.model.hardware import Hardware
from bench.model.hub import encoder_name
from bench.model.tokens import ExtraTokens
from bench.records.held_out import Tables, write_held_out
from bench.records.manifest import CORRECTED, LEAKED, MANIFEST, Manifest, read_manifest
from bench.records.model_folder import SavedTask, checksums, describer_folder, finish_save, making_room
from bench.records.record import Record
from bench.records.upgrades.plug_ins import model_class_of, restore_old_names
from bench.runs import plugins
from bench.runs.cohort_votes import unanswered_shares
from bench.runs.method_source import extends_built_in, plug_in_digest, source_digests
from bench.runs.plan import Plan, declaration
from bench.runs.zero_shot import described
from bench.settings import SHARED, Settings, distinctive, of_part, pick
from bench.storage import digest, keep_access, replacing
from bench.training.method import Method, overrides
from bench.training.model import Model
from bench.training.network_learner import NetworkLearner

_EXPERIMENT = "method", "method_source", "protocol", "labels", "gold", "fingerprint", "sample", "pools"


@dataclass(frozen=True)
class SavedModel:
    manifest: Manifest
    settings: Settings
    model: Model
    learner: Method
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
    """The labellers whose votes the model needs on a cohort."""
    return plan.labellers if plan.composition.reads_test_votes else []


def _labellers(plan: Plan) -> dict[str, Labeller]:
    """The declarations of those labellers, with no path in them."""
    read = {name: labeller for name, labeller in plan.task.labellers.items() if name in _voters(plan)}
    return {name: replace(one, encoder=encoder_name(one.encoder), file=one.file and name) for name, one in read.items()}


def _table_of(plan: Plan) -> dict[str, Any]:
    """What a manifest keeps of how a user's files are written."""
    task, reads_crowd = plan.task, CROWD in _voters(plan)
    if not isinstance(task, OwnTask):
        return {}
    crowd = {"crowd_file": replace(task.crowd_file, file=None)} if reads_crowd and task.crowd_file else {}
    export = Export.of([] if plan.corpus.sample else task.tables, task.dialect)
    return {"columns": task.cohort_columns, "header_row": task.dialect.header_row, "export": export, **crowd}


def _has_people(plan: Plan) -> bool:
    """Whether some group has several documents. Copies of one text share a group too, and are not counted."""
    texts = {(document.group, whole_text_key(document)) for document in plan.corpus.documents if document.group}
    return len(texts) > len(dict(texts))


def _counts(plan: Plan, gold_total: int) -> dict[str, int]:
    documents = plan.corpus.documents
    changed = sum(document.corrected for document in documents)
    leaked = {position for leak in plan.corpus.leaks for position in leak.scored}
    return {
        "documents in the task": len(documents),
        "segments": sum(len(document.segments) for document in documents),
        "groups": len({group for _, group in plan.corpus.places.values()}),
        "documents with gold": sum(map(plan.task.schema.is_gold, documents)),
        "gold documents that a seed trains or validates on": gold_total,
        **{name: count for name, count in ((CORRECTED, changed), (LEAKED, len(leaked))) if count},
        "labellers that it learns from": len(plan.labellers),
    }


def describe(model: Model, plan: Plan, gold_total: int, finished: str = "") -> Manifest:
    """The manifest of a model that a plan has trained. It has no checksums until it is written."""
    resolved, learner, labellers, schema = plan.resolved, plan.resolved.learner, _labellers(plan), plan.task.schema
    fitter = learner.name if learner else None
    follows = learner.label_model.name if learner and learner.follows else None
    extra = model.encoder.extra if model.encoder else ExtraTokens()
    decoder = resolved.decoder.name if overrides(resolved.decoder, "decode") else None
    called = (type(method) for method in resolved.methods if method.name in (fitter, decoder, follows))
    plug_ins = {method.name: plug_in_digest(method) for method in called if not plugins.is_built_in(method)}
    reads_roles = bool(extra.speakers or schema.coded_roles)
    description = plan.description
    experiment = {name: description[name] for name in _EXPERIMENT}
    experiment |= {"declaration": declaration(plan.task, plan.profile), "code_votes": plan.code_votes}
    return Manifest(
        **{name: description[name] for name in ("task", "method", "seed", "sample")},
        key=plan.key,
        finished=finished,
        trained=list(model.trained),
        settings=plan.settings,
        precision=Hardware.detect(resolved.settings).precision,
        schema=schema,
        scores=dict(plan.task.scores),
        origins=plan.task.origins,
        extra_tokens=extra,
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
        unanswered=unanswered_shares(plan.corpus.documents, schema, labellers) if _voters(plan) else {},
        counts=_counts(plan, gold_total),
        plug_ins=list(plug_ins),
        sources=plug_ins,
        experiment=digest(distinctive(plan.settings), schema.declared(), experiment),
        checksums={},
    )


def write(
    folder: Path,
    model: Model,
    manifest: Manifest,
    held_out: Tables | None = None,
    describers: Sequence[EncoderFiles] = (),
) -> None:
    with making_room(folder, SavedTask.of(manifest)), replacing(folder) as scratch:
        scratch.mkdir()
        keep_access(folder, scratch)
        model.save(scratch)
        for number, files in enumerate(describers):
            copy_files(files, scratch / describer_folder(number))
        if held_out is not None:
            write_held_out(scratch, held_out)
        finish_save(folder, scratch, manifest.model_copy(update={"checksums": checksums(scratch)}))


def save(folder: Path, model: Model, plan: Plan, record: Record, held_out: Tables) -> None:
    """Writes a run's model. `plan` has the settings that it was trained with, and `record` the key of the run."""
    manifest = describe(model, plan, record.gold_total or 0, record.finished).model_copy(update={"key": record.key})
    write(folder, model, manifest, held_out, [plan.describers[name].files for name in described(manifest.labellers)])


def holds(folder: Path, record: Record, plan: Plan) -> bool:
    """Whether the folder has the model that this record is of, whole, and reads a cohort as the task now would."""
    try:
        manifest = read_manifest(folder)
    except InputError:
        return False
    expected = {"key": record.key, "finished": record.finished, "labellers": _labellers(plan), **_table_of(plan)}
    expected["scores"] = dict(plan.task.scores)
    return all(getattr(manifest, name) == value for name, value in expected.items()) and (
        manifest.checksums == checksums(folder)
    )


def _is_as_saved(method: type[Method], manifest: Manifest) -> bool:
    """Whether a plug-in's code is unchanged. Built-in code never counts: tests hold it to every released model."""
    if plugins.is_built_in(method) or (manifest.old_plug_ins and extends_built_in(method)):
        return True
    return manifest.sources.get(method.name) in (plug_in_digest(method), *source_digests(method))


def load(folder: Path, plugin: str | type[Method] | None = None, changed_method: bool = False) -> SavedModel:
    """The model in one of the folders that `find_models` gives.

    `plugin` is the class or the file of a method that is not installed, where the model needs its code. With
    `changed_method`, that code need not be the one that the model was saved with.
    """
    manifest = read_manifest(folder)
    given = plugins.find(Method, plugin, any_name=True) if isinstance(plugin, str) else plugin
    known = {**plugins.registry(Method).classes, **({given.name: given} if given else {})}

    def method(name: str | None) -> Method:
        if name is None:
            return Method(Method.Options())
        kind = known.get(name)
        if kind is None or (name in manifest.plug_ins and plugins.is_built_in(kind)):
            raise InputError(f"{folder} needs the method '{name}'. Install it, or name its file with --method.")
        if not (changed_method or _is_as_saved(kind, manifest)):
            raise InputError(
                f"The method '{name}' has changed since {folder} was saved, and may misread its weights. Name the file "
                "as it was with --method, save the model again, or add --changed-method to predict with this code."
            )
        return kind(pick(kind.Options, of_part(name, manifest.settings)))

    if manifest.old_plug_ins and manifest.plug_ins:
        restore_old_names(manifest.task_schema)
    precision = "auto" if manifest.precision == "bf16" else manifest.precision  # bf16 where the device has it
    settings = pick(Settings, {**of_part(SHARED, manifest.settings), "token_budget": 0, "precision": precision})
    encoder = (
        Encoder(GivenVectors(width=manifest.vector_width), ExtraTokens(), settings) if manifest.vector_width else None
    )
    if (folder / ENCODER / "config.json").is_file():
        encoder = Encoder(in_folder(folder / ENCODER, settings.encoder), manifest.extra_tokens, settings)
    learner = method(manifest.fitter) if manifest.fitter else NetworkLearner()
    learner.label_model = method(manifest.label_model)
    try:
        model = model_class_of(learner).load(folder, learner, manifest.task_schema, encoder)
    except ValueError:
        raise InputError(f"{folder}: {MANIFEST} does not describe its weights. Copy the model again.") from None
    model.trained, model.calibration = manifest.trained, manifest.calibration
    return SavedModel(manifest, settings, model, learner, method(manifest.decoder))
