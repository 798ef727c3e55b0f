"""Checks a task's declaration before any of its data is read."""

import re

import numpy as np

from bench.data.heads import Head
from bench.data.labellers import check_labellers
from bench.data.tables.dialects import caseless
from bench.data.tables.join import JOIN_COLUMNS
from bench.data.tables.main_table import COLUMNS
from bench.data.task import Task
from bench.exceptions import InputError, unknown
from bench.logic.crisp import require_consistent
from bench.logic.language import NO_CODE
from bench.scoring.metrics import Scorer

MAX_LABELS = 50
MAX_CODES = 200
_RESERVED = {"none", NO_CODE, "label"}
_TAKEN = {*COLUMNS, *JOIN_COLUMNS, NO_CODE, "fold", "asked", "flag", "vote", "labeller", "abstention"}


def _check_classes(head: Head) -> None:
    kind, names, most = f"`{head.plural}`", head.classes, MAX_LABELS if head.exclusive else MAX_CODES
    if not head.exclusive < len(names) <= most:
        raise InputError(f"{kind} has {len(names)} classes, and the limits are {1 + head.exclusive} and {most}.")
    if len({caseless(name) for name in names if name.strip() and name.isprintable()}) < len(names):
        raise InputError(f"{kind} has an empty or unprintable name, or one name twice (case does not count).")
    for code in () if head.exclusive else names:
        if caseless(code) in _RESERVED or ";" in code:
            raise InputError(f"'{code}' cannot name a code: {', '.join(sorted(_RESERVED))} and ';' are reserved.")


def check_declaration(task: Task) -> None:
    schema = task.schema
    if not re.fullmatch(r"\w[\w .-]{0,63}", task.name):
        raise InputError("the name must be 1 to 64 letters, digits, spaces, dots, hyphens or underscores.")
    if len(schema.labels) == 1 or not schema.heads:
        raise InputError("declare at least two `labels`, some `codes`, or a head under [heads].")
    for head in schema.heads:
        _check_classes(head)
    for head in schema.named_heads:
        if not re.fullmatch(r"[^\W\d]\w*", head.name) or caseless(head.name) in _TAKEN or head.unit != "segment":
            raise InputError(f"'{head.name}' cannot name a head: use letters, digits and _, and no column of our own.")
    if len({caseless(head.name) for head in schema.heads}) < len(schema.heads):
        raise InputError("two heads have one name (case does not count).")
    if len(set(map(caseless, schema.outputs))) < len(schema.outputs) or len(schema.segment_classes) > MAX_CODES:
        raise InputError(f"the heads on segments may have {MAX_CODES} classes in all, and no code may be HEAD.CLASS.")
    for name, members in schema.positive_sets.items():
        if not re.fullmatch(r"[^\W\d]\w*", name) or name.partition("_")[0] in ("macro", "micro", "graded", "document"):
            raise InputError(f"'{name}' cannot name a positive set: use letters, digits and _, and no metric's name.")
        if strange := set(members).difference(schema.labels):
            raise InputError(f"the positive set '{name}': {unknown('label', min(strange), schema.labels)}")
        if not 0 < len(set(members)) < len(schema.labels):
            raise InputError(f"the positive set '{name}' must have some of the labels, and not all.")
    check_labellers(task.labellers, schema)
    if NO_CODE in schema.rules:
        raise InputError("the group no_code comes by itself. Give those rules another group's name.")
    if schema.parsed_rules:
        require_consistent(schema.parsed_rules, schema.blank, len(schema.labels))
    scorer = Scorer(schema)
    metrics = [
        name
        for name in scorer.metrics(np.zeros(scorer.width))
        if not name.startswith(("violation", "document_", "kappa"))
    ]
    if schema.metric not in metrics:
        raise InputError(unknown("metric", schema.metric, metrics))
