"""The votes on a new cohort, for a saved model that reads them."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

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
from bench.records.model_folder import describer_folder
from bench.runs.zero_shot import Describer, described, zero_shot_votes
from bench.training.method import Arrays

VoteTables = TableLike | Sequence[TableLike] | Mapping[str, TableLike]
_STRAY_GAPS = 0.01
"""The share of units that may lack a vote, beyond the task's own share."""


def vote_files(manifest: Manifest, given: VoteTables | None) -> dict[str, Table]:
    """Labeller → its table. Where the model reads several, each is given as NAME=FILE, or in a mapping."""
    needed = [name for name, labeller in manifest.labellers.items() if labeller.file] + ["crowd"] * manifest.crowd

    def named(spec: Any) -> tuple[str, TableLike]:
        name, _, file = str(spec).partition("=") if isinstance(spec, str | Path) else ("", "", "")
        return (name, file) if name in needed else (needed[0] if len(needed) == 1 else "", spec)

    several = given if isinstance(given, list | tuple) else [] if given is None else [given]
    specs = list(given.items() if isinstance(given, Mapping) else map(named, several))
    if sorted(name for name, _ in specs) != sorted(needed):
        flags = " ".join(f"--votes {name}=FILE" for name in needed) if len(needed) > 1 else "--votes FILE"
        fix = f"the votes of {', '.join(needed)} from a file. Give the cohort's with {flags}"
        raise InputError(f"{manifest.method} reads {fix if needed else 'no file of votes. Leave out --votes'}.")
    return {name if name in manifest.labellers else CROWD: as_table(t, f" of {name}'s votes") for name, t in specs}


def with_computed_votes(documents: Sequence[Document], manifest: Manifest, folder: Path) -> list[Document]:
    """The documents with the votes of keywords, patterns and descriptions, if the model reads any."""
    labellers = manifest.labellers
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
        columns, units = arrays.get(head.voters_array, arrays.get(f"{head.name}.columns")), head.units(documents)
        asked = columns is not None and not rules.issuperset(columns[:, 0].tolist())
        missing, usual = unanswered(head, units, labellers, [*labellers, CROWD]), manifest.unanswered.get(head.name, 0)
        expected = (usual + _STRAY_GAPS) * len(units) + 3 * math.sqrt(usual * (1 - usual) * len(units))
        if asked and (missing > expected or 0 < missing == len(units)):
            cause = (
                f"{missing:,} of {plural(len(units), head.unit)} have no vote of the labellers that {manifest.method} "
                "reads, so their predictions are guesses, which count in every predicted share."
            )
            if not allowed:
                raise InputError(f"{cause} Fill in their votes or, if the labellers abstained, add --allow-unanswered.")
            warn(cause)
            heads.append(head.name)
    return heads
