"""Checks a task's declaration before any of its data is read."""

import re

import numpy as np

from bench.data.labellers import check_labellers
from bench.data.tables.dialects import caseless
from bench.data.task import Task
from bench.exceptions import InputError, unknown
from bench.logic.crisp import require_consistent
from bench.logic.language import NO_CODE
from bench.scoring.metrics import Scorer

MAX_LABELS = 50
MAX_CODES = 200
_RESERVED = {"none", NO_CODE, "label"}


def check_declaration(task: Task) -> None:
    schema = task.schema
    if not re.fullmatch(r"\w[\w .-]{0,63}", task.name):
        raise InputError("the name must be 1 to 64 letters, digits, spaces, dots, hyphens or underscores.")
    if len(schema.labels) == 1 or not (schema.labels or schema.codes):
        raise InputError("declare at least two `labels`, or some `codes`, or both.")
    for kind, names, most in (("labels", schema.labels, MAX_LABELS), ("codes", schema.codes, MAX_CODES)):
        if len(names) > most:
            raise InputError(f"there are {len(names)} {kind}, and the limit is {most}. Merge some.")
        if len({caseless(name) for name in names if name.strip() and name.isprintable()}) < len(names):
            raise InputError(f"`{kind}` has an empty or unprintable name, or one name twice (case does not count).")
    for code in schema.codes:
        if caseless(code) in _RESERVED or ";" in code:
            raise InputError(f"'{code}' cannot name a code: {', '.join(sorted(_RESERVED))} and ';' are reserved.")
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
    if schema.codes:
        require_consistent(schema.parsed_rules, len(schema.codes), len(schema.labels))
    scorer = Scorer(schema)
    metrics = [
        name
        for name in scorer.metrics(np.zeros(scorer.width))
        if not name.startswith(("violation", "document", "kappa"))
    ]
    if schema.metric not in metrics:
        raise InputError(unknown("metric", schema.metric, metrics))
