"""Every metric, as a function of counts that add over documents. So pooling folds, or leaving one out, is a sum."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from bench.data.documents import Document, Schema
from bench.logic.crisp import broken
from bench.scoring.predictions import Prediction, gold_codes

Counts = NDArray[np.int64]
Numbers = NDArray[np.float64]
Confusion = list[list[int]] | dict[str, list[list[int]]]


def _ratio(part: Numbers, whole: Numbers) -> Numbers:
    return np.divide(part, whole, out=np.zeros(np.shape(part)), where=whole > 0)


def _scores(prefix: str, hits: Numbers, alarms: Numbers, misses: Numbers) -> dict[str, Numbers]:
    """Precision, recall and F1 from true positives, false positives and false negatives."""
    return {
        f"{prefix}precision": _ratio(hits, hits + alarms),
        f"{prefix}recall": _ratio(hits, hits + misses),
        f"{prefix}f1": _ratio(2 * hits, 2 * hits + alarms + misses),
    }


def _by_class(names: Sequence[str], averaged: int, *counts: Numbers) -> dict[str, Numbers]:
    """Macro and micro averages over the first `averaged` classes, present or not, and the scores of every class."""
    each = _scores("", *counts)
    return {
        **{f"macro_{name}": values[..., :averaged].mean(-1) for name, values in each.items()},
        **_scores("micro_", *(count[..., :averaged].sum(-1) for count in counts)),
        **{f"{name}/{label}": values[..., i] for i, label in enumerate(names) for name, values in each.items()},
    }


def _positive_side(prefix: str, matrix: Numbers, positive: NDArray[np.bool_]) -> dict[str, Numbers]:
    cells = np.outer(positive, positive), np.outer(~positive, positive), np.outer(positive, ~positive)
    return _scores(prefix, *((matrix * cell).sum((-2, -1)) for cell in cells))


class Scorer:
    """Turns a document's prediction into a row of counts, and sums of rows into metrics.

    A row holds, in order: the label confusion matrix (gold × predicted); true positives, false positives and false
    negatives for each output of the code head; false positives on segments that have a gold code; annotated segments;
    segments checked against the rules; and those that break each group of rules. Records store these rows.
    """

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        outputs, once = len(schema.outputs), int(bool(schema.codes))
        sizes = {
            "labels": len(schema.labels) ** 2,
            **dict.fromkeys(("hits", "alarms", "misses"), outputs),
            **dict.fromkeys(("coded_alarms", "annotated", "checked"), once),
            "violations": len(schema.rule_groups),
        }
        self._at = {n: slice(end - sizes[n], end) for n, end in zip(sizes, accumulate(sizes.values()), strict=True)}
        self.width = sum(sizes.values())
        self._groups = np.array([[r.group == group for r in schema.parsed_rules] for group in schema.rule_groups])

    def broken(self, document: Document, prediction: Prediction) -> NDArray[np.bool_]:
        """[rules, segments]. Violations are counted on U alone, and joint ones only where a label is predicted."""
        rules = self.schema.parsed_rules
        if not document.coded:
            return np.zeros((len(rules), 0), dtype=bool)
        found = broken(rules, prediction.codes, -1 if prediction.label is None else prediction.label)
        if prediction.label is None:
            found[[rule.joint for rule in rules]] = False
        return found

    def row(self, document: Document, prediction: Prediction, rules: bool = True) -> Counts:
        row, at, labels = np.zeros(self.width, np.int64), self._at, self.schema.labels
        if document.label is not None and prediction.label is not None:
            row[labels.index(document.label) * len(labels) + prediction.label] = 1
        if self.schema.codes and document.coded:
            gold, annotated = gold_codes(self.schema, document)
            gold, guess = gold[annotated], prediction.codes[annotated]
            row[at["hits"]], row[at["misses"]] = (gold & guess).sum(0), (gold & ~guess).sum(0)
            row[at["alarms"]] = (~gold & guess).sum(0)
            row[at["coded_alarms"]] = (~gold & guess)[~gold[:, -1], :-1].sum()
            row[at["annotated"]], row[at["checked"]] = len(gold), len(annotated)
            if rules:
                row[at["violations"]] = (self._groups @ self.broken(document, prediction)).sum(1)
        return row

    def rows(self, documents: Sequence[Document], predictions: Sequence[Prediction], rules: bool = True) -> Counts:
        pairs = zip(documents, predictions, strict=True)
        return np.array([self.row(*pair, rules) for pair in pairs], np.int64).reshape(len(documents), self.width)

    def rule_violations(self, documents: Sequence[Document], predictions: Sequence[Prediction]) -> Counter[str]:
        """Each rule's text → the segments that break it."""
        broken = np.zeros(len(self.schema.parsed_rules), np.int64)
        for pair in zip(documents, predictions, strict=True):
            broken += self.broken(*pair).sum(1)
        return Counter({rule.text: int(count) for rule, count in zip(self.schema.parsed_rules, broken, strict=True)})

    def bears_on(self, metric: str, rows: Counts) -> NDArray[np.bool_]:
        """Which rows a metric depends on."""
        of_labels = not self.schema.codes or metric.startswith("document_")
        bearing: NDArray[np.bool_] = rows[:, self._at["labels" if of_labels else "annotated"]].sum(1) > 0
        return bearing

    def _matrix(self, counts: Numbers) -> Numbers:
        size = len(self.schema.labels)
        return counts[..., self._at["labels"]].reshape(*counts.shape[:-1], size, size)

    def metrics(self, summed: Counts | Numbers) -> dict[str, Numbers]:
        """From summed rows [..., width] to name → values [...], each from 0 to 1."""
        counts = np.asarray(summed, np.float64)
        return self._code_metrics(counts) if self.schema.codes else self._label_metrics(self._matrix(counts))

    def _label_metrics(self, matrix: Numbers) -> dict[str, Numbers]:
        labels = self.schema.labels
        hits = np.diagonal(matrix, axis1=-2, axis2=-1)
        found = _by_class(labels, len(labels), hits, matrix.sum(-2) - hits, matrix.sum(-1) - hits)
        for name, positive in self.schema.positive_sets.items():
            found |= _positive_side(f"{name}_", matrix, np.isin(labels, positive))
        if self.schema.graded:
            too_high, too_low = np.triu(matrix, 1).sum((-2, -1)), np.tril(matrix, -1).sum((-2, -1))
            found |= _scores("graded_", hits.sum(-1), too_high, too_low)
        return found

    def _code_metrics(self, counts: Numbers) -> dict[str, Numbers]:
        schema, part = self.schema, {name: counts[..., at] for name, at in self._at.items()}
        found = _by_class(schema.outputs, len(schema.codes), part["hits"], part["alarms"], part["misses"])
        hits, misses = part["hits"][..., :-1].sum(-1), part["misses"][..., :-1].sum(-1)
        found |= _scores("coded_micro_", hits, part["coded_alarms"][..., 0], misses)
        if schema.labels:
            found |= _positive_side("document_", self._matrix(counts), np.isin(schema.labels, schema.labels[-1]))
        for i, group in enumerate(schema.rule_groups):
            found[f"violation_rate/{group}"] = _ratio(part["violations"][..., i], part["checked"][..., 0])
        return found

    def violations(self, summed: Counts | Numbers) -> dict[str, int]:
        return dict(zip(self.schema.rule_groups, summed[self._at["violations"]].tolist(), strict=True))

    def confusion(self, summed: Counts) -> Confusion:
        """Gold in rows, predictions in columns. With codes: a 2 × 2 matrix (off, on) for each, and one for `label`."""
        matrix: list[list[int]] = self._matrix(summed.astype(np.float64)).astype(int).tolist()
        if not self.schema.codes:
            return matrix
        hits, alarms, misses, (total,) = (
            summed[self._at[n]].tolist() for n in ("hits", "alarms", "misses", "annotated")
        )
        cells = zip(self.schema.outputs, hits, alarms, misses, strict=True)
        found = {code: [[total - hit - alarm - miss, alarm], [miss, hit]] for code, hit, alarm, miss in cells}
        return {**found, "label": matrix} if matrix else found
