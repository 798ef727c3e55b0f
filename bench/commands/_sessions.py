"""For `bench predict --sessions`: a tidy row for each document, with the model's and the expert's counts and scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.data.scores import GOLD_PREFIX, Columns, counted, parse_scores, scored, size_name
from bench.data.tables.cohorts import Cohort
from bench.data.tables.dialects import caseless
from bench.display.outputs import Outputs
from bench.records.manifest import Manifest
from bench.scoring.predictions import Prediction, decisions_of

SESSIONS = Outputs("sessions")


def _cell(value: float) -> float | None:
    return None if np.isnan(value) else int(value) if value.is_integer() else round(value, 6)


def _counts(manifest: Manifest, cohort: Cohort, decided: Sequence[Prediction]) -> tuple[Columns, Columns]:
    """The model's and the expert's, over the units that --where keeps."""
    schema, documents, of_model, of_expert = manifest.task_schema, cohort.documents, Columns(), Columns()
    for head in (head for head in schema.heads if head.name in manifest.trained):
        owners = head.owners(documents)
        spans = (values[span] for d, values in zip(documents, cohort.values, strict=True) for span in head.spans(d))
        kept = np.array([any(value is not None for value in values) for values in spans], bool)
        decisions = decisions_of(schema, head, documents, decided)[:, : len(head.classes)] * 1.0
        of_model |= counted(head, decisions[kept], owners[kept], len(documents))
        of_expert |= counted(head, head.gold_table(documents)[kept], owners[kept], len(documents))
    return of_model, of_expert


def session_rows(
    manifest: Manifest, cohort: Cohort, decided: Sequence[Prediction], seen: NDArray[np.bool_], blank: Sequence[bool]
) -> list[dict[str, Any]]:
    """A document is `seen` if the model has learnt from it, and `blank` if it gives the model nothing to read."""
    heads, documents = manifest.task_schema.segment_heads, cohort.documents
    formulas, (of_model, of_expert) = parse_scores(manifest.scores, heads), _counts(manifest, cohort, decided)
    has_gold, sizes = np.array([d.has_gold for d in documents]), set(map(size_name, heads))
    columns = {name: np.where(blank, np.nan, c) for name, c in (of_model | scored(formulas, of_model)).items()}
    for name, column in (of_expert | scored(formulas, of_expert)).items():
        columns |= {} if name in sizes else {GOLD_PREFIX + name: np.where(has_gold, column, np.nan)}
    columns |= {"random": (has_gold & [d.id not in cohort.chosen for d in documents]) * 1.0, "trained_on": seen * 1.0}
    taken = {"document", *map(caseless, columns)}
    own = {f"cohort_{name}" if caseless(name) in taken else name: cells for name, cells in cohort.columns.items()}
    cells = {**own, **{name: list(map(_cell, column.tolist())) for name, column in columns.items()}}
    return [{"document": d.id, **{name: cells[name][i] for name in cells}} for i, d in enumerate(documents)]
