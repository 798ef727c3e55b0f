"""The votes on a new cohort, for a saved model that reads them."""

import math
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import cast

from bench.data.documents import Document
from bench.data.labellers import CROWD, Labeller, unanswered, voters_of, with_votes
from bench.data.rule_votes import with_rule_votes
from bench.data.schema import Schema
from bench.data.tables.cohorts import Cohort
from bench.data.tables.frames import Table, TableLike, as_table
from bench.data.votes import labeller_hash
from bench.display.console import plural, warn
from bench.exceptions import InputError
from bench.model.files import in_folder
from bench.model.sentence_models import Reading
from bench.records.manifest import Manifest
from bench.records.model_folder import describer_folder, require_whole
from bench.runs.zero_shot import Describer, described, zero_shot_votes
from bench.training.label_model import columns_name
from bench.training.method import Arrays

VoteTables = TableLike | Sequence[TableLike] | Mapping[str, TableLike]
_STRAY_GAPS = 0.01
"""The share of units that may lack a vote, beyond the task's own share."""


def _named(spec: TableLike, names: Collection[str]) -> tuple[str, TableLike]:
    """One with no name is that of the only labeller."""
    if isinstance(spec, str | Path):
        name, _, file = str(spec).partition("=")
        if name in names:
            return name, file
    return next(iter(names)) if len(names) == 1 else "", spec


def vote_files(manifest: Manifest, given: VoteTables | None) -> dict[str, Table]:
    """Labeller → its table. Where the model reads several, each is given as NAME=FILE, or in a mapping."""
    needed = {name: name for name, labeller in manifest.labellers.items() if labeller.file}
    if manifest.crowd:
        needed["crowd"] = CROWD
    if given is None or isinstance(given, Mapping):
        specs = list((given or {}).items())
    else:
        several = isinstance(given, Sequence) and not isinstance(given, str)
        specs = [_named(spec, needed) for spec in cast(Sequence[TableLike], given if several else [given])]
    if specs and not needed:
        raise InputError(f"--votes: {manifest.method} of {manifest.task} reads no file of votes. Leave it out.")
    files = {needed.get(name, ""): as_table(table, f" of {name}'s votes") for name, table in specs}
    if files.keys() != set(needed.values()) or len(files) < len(specs):
        whose = "a crowd's votes" if [*needed] == ["crowd"] else f"the votes of {', '.join(needed)} from a file"
        flags = " ".join(f"--votes {name}=FILE" for name in needed) if len(needed) > 1 else "--votes FILE"
        raise InputError(f"{manifest.method} reads {whose}. Give the cohort's with {flags}.")
    return files


def with_computed_votes(documents: Sequence[Document], manifest: Manifest, folder: Path) -> list[Document]:
    """Those of keywords, patterns and descriptions. Only a model that reads votes has labellers."""
    labellers = manifest.labellers
    if described(labellers):
        require_whole(folder, manifest)
    describers = {
        name: Describer(in_folder(folder / describer_folder(i)), manifest.readings.get(name, Reading()))
        for i, name in enumerate(described(labellers))
    }
    zero_shot = zero_shot_votes(documents, labellers, describers, cached=False)
    return with_votes(with_rule_votes(documents, labellers, manifest.task_schema), zero_shot)


def unanswered_shares(
    documents: Sequence[Document], schema: Schema, labellers: Mapping[str, Labeller]
) -> dict[str, float]:
    """Head → the share of its units on which neither the `labellers` nor a crowd voted."""
    return {
        head.name: unanswered(head, units, labellers, [*labellers, CROWD]) / len(units)
        for head in schema.heads
        if (units := head.units(documents))
    }


def check_votes(cohort: Cohort, manifest: Manifest, arrays: Arrays, allowed: bool) -> list[str]:
    """The heads on which the cohort lacks clearly more votes than the task did. Unless `allowed`, it stops on one.

    A labeller that stopped half-way would otherwise pass for a cohort in which every code is rare.
    """
    polls = [array for name, array in arrays.items() if name.endswith("columns") and array.ndim == 2]
    known = {name for columns in polls for name in columns[:, 0].tolist()}
    strangers = [voter for voter in voters_of(cohort.documents) if labeller_hash(voter) not in known]
    if polls and strangers and manifest.label_model != "vote":
        fate = "A plug-in may leave their votes out." if manifest.plug_ins else "Each counts as an average labeller."
        warn(f"The cohort has votes of {plural(len(strangers), 'labeller')} that the model has not met. {fate}")
    documents, labellers, heads = list(map(cohort.kept, range(len(cohort.documents)))), manifest.labellers, list[str]()
    rules = {labeller_hash(name) for name, labeller in labellers.items() if labeller.is_rule}
    for head in manifest.task_schema.heads:
        columns, units = arrays.get(columns_name(head), arrays.get(f"{head.name}.columns")), head.units(documents)
        asked = columns is not None and not rules.issuperset(columns[:, 0].tolist())
        missing, usual = unanswered(head, units, labellers, [*labellers, CROWD]), manifest.unanswered.get(head.name, 0)
        if asked and 0 < missing == len(units):
            raise InputError(
                f"No {head.unit} of the cohort has a vote of the labellers that {manifest.method} reads. Fill in "
                "their votes, or use a model that reads only text."
            )
        if asked and missing > (usual + _STRAY_GAPS) * len(units) + 3 * math.sqrt(usual * (1 - usual) * len(units)):
            cause = (
                f"{missing:,} of {plural(len(units), head.unit)} have no vote of the labellers that {manifest.method} "
                "reads, so their predictions are guesses, which would count in every share."
            )
            if not allowed:
                raise InputError(f"{cause} Fill in their votes or, if the labellers abstained, add --allow-unanswered.")
            warn(cause.replace("would count in every", "count in every predicted"))
            heads.append(head.name)
    return heads
