"""Every metric, as a function of counts that add over documents. So pooling folds, or leaving one out, is a sum."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from bench.data.documents import Document
from bench.data.heads import Head, Targets
from bench.data.schema import Schema
from bench.logic.crisp import broken
from bench.scoring.predictions import Prediction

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


def _by_class(head: Head, counts_absent: bool, counts: Numbers) -> dict[str, Numbers]:
    """Macro and micro averages over a head's classes, and the scores of every output.

    As in scikit-learn, a class that is in neither the gold nor the predictions is left out of a macro average.
    """
    each, averaged = _scores("", *counts), len(head.classes)
    names = [output.removeprefix(head.full_name("")) for output in head.outputs]
    # Folds pool with fractional weights, so a count that is taken out again can leave a rounding error.
    counted = ((counts.sum(0) > 1e-9) | counts_absent)[..., :averaged]
    return {
        **{f"macro_{name}": _ratio((v[..., :averaged] * counted).sum(-1), counted.sum(-1)) for name, v in each.items()},
        **_scores("micro_", *counts[..., :averaged].sum(-1)),
        **{f"{name}/{label}": values[..., i] for i, label in enumerate(names) for name, values in each.items()},
    }


def _kappa(part: Mapping[str, Numbers]) -> Numbers:
    """Cohen's, with quadratic weights: 1 − the squared distance of predictions from gold / that expected by chance."""
    gold, predicted, levels = part["gold"], part["predicted"], np.arange(part["gold"].shape[-1])
    by_chance = _ratio((gold @ (levels[:, None] - levels) ** 2 * predicted).sum(-1), gold.sum(-1))
    return _ratio(by_chance - part["squared_distance"][..., 0], by_chance)


@dataclass(frozen=True)
class Outcomes:
    """How N documents were predicted: all that a metric needs, and what a record keeps."""

    gold: Counts
    """[N]: the label's index; −1 where it is unknown."""
    predicted: Counts
    """[N]: −1 there too, and where a system abstains."""
    codes: Counts
    """[N, Scorer.code_width]"""


def _spans(sizes: Mapping[str, int]) -> dict[str, slice]:
    return {name: slice(end - sizes[name], end) for name, end in zip(sizes, accumulate(sizes.values()), strict=True)}


class Scorer:
    """Turns predictions into outcomes, outcomes into a row of counts for each document, and sums of rows into metrics.

    A row starts with the counts on segments, in the order in which records store them: true positives, false positives
    and false negatives for each output; for each head, false positives on segments that have a gold code, and annotated
    segments; segments checked against the rules; those that break each group of rules; each exclusive head's confusion
    matrix; and for each output the annotated segments that were not asked about it. The label's counts follow, and
    grow with the number of labels, not with its square.
    """

    def __init__(self, schema: Schema) -> None:
        self.schema, heads = schema, schema.segment_heads
        of_codes = {
            **dict.fromkeys(("hits", "alarms", "misses"), len(schema.outputs)),
            **{f"{count} of {head.name}": 1 for head in heads for count in ("coded alarms", "annotated")},
            "checked": int(bool(heads)),
            "violations": len(schema.rule_groups),
            **{f"confusion of {head.name}": len(head.classes) ** 2 for head in heads if head.exclusive},
            "unasked": len(schema.outputs),
        }
        of_labels = {
            **dict.fromkeys(("gold", "predicted", "right"), len(schema.labels)),
            "within_set": len(schema.positive_sets),
            **dict.fromkeys(("too_high", "too_low", "squared_distance"), 1),
        }
        self._at = _spans(of_codes | of_labels)
        self.code_width = sum(of_codes.values())
        self.width = self.code_width + sum(of_labels.values())
        self._groups = np.array([[r.group == group for r in schema.parsed_rules] for group in schema.rule_groups])
        self._sets = [np.isin(schema.labels, members) for members in schema.positive_sets.values()]

    def broken(self, document: Document, prediction: Prediction) -> NDArray[np.bool_]:
        """[rules, segments]. Violations are counted on U alone, and joint ones only where a label is predicted."""
        rules = self.schema.parsed_rules
        if not document.coded:
            return np.zeros((len(rules), 0), dtype=bool)
        applies = self.schema.applies([document]) if any(rule.scope is not None for rule in rules) else None
        table = broken(rules, prediction.codes, -1 if prediction.label is None else prediction.label, applies)
        table[np.array([rule.joint and prediction.label is None for rule in rules], bool)] = False
        return table

    def outcomes(
        self, documents: Sequence[Document], predictions: Sequence[Prediction], rules: bool = True
    ) -> Outcomes:
        labels = np.full((2, len(documents)), -1, np.int64)
        codes, at = np.zeros((len(documents), self.code_width), np.int64), self._at
        for i, (document, prediction) in enumerate(zip(documents, predictions, strict=True)):
            if document.label is not None and prediction.label is not None:
                labels[:, i] = self.schema.labels.index(document.label), prediction.label
            if self.schema.segment_heads and document.coded:
                self._count(codes[i], self.schema.segment_targets([document]), prediction.codes)
                if rules and self.schema.rule_groups:
                    codes[i, at["violations"]] = (self._groups @ self.broken(document, prediction)).sum(1)
        return Outcomes(labels[0], labels[1], codes)

    def _count(self, row: Counts, targets: Targets, predicted: NDArray[np.bool_]) -> None:
        """Fills in one document's counts on segments."""
        at, gold, guess = self._at, targets.values > 0, predicted & targets.asked
        row[at["hits"]], row[at["misses"]] = (gold & guess).sum(0), (gold & ~guess).sum(0)
        row[at["alarms"]], row[at["checked"]] = (~gold & guess).sum(0), len(gold)
        for head in self.schema.segment_heads:
            classes = slice(head.columns.start, head.columns.start + len(head.classes))
            annotated, on, said = targets.asked[:, classes].any(1), gold[:, classes], guess[:, classes]
            row[at[f"annotated of {head.name}"]] = annotated.sum()
            row[at[f"coded alarms of {head.name}"]] = (~on & said)[on.any(1)].sum()
            row[at["unasked"]][head.columns] = (~targets.asked[annotated, head.columns]).sum(0)
            if cells := at.get(f"confusion of {head.name}"):
                row[cells] = (on.T.astype(np.int64) @ said).ravel()

    def rows(self, outcomes: Outcomes) -> Counts:
        """[N, width]"""
        gold, predicted = outcomes.gold[:, None], outcomes.predicted[:, None]
        is_gold, is_predicted = (side == np.arange(len(self.schema.labels)) for side in (gold, predicted))
        within = ((is_gold @ members & is_predicted @ members)[:, None] for members in self._sets)
        # An abstention is a miss, as far off as a label could be.
        distance = np.where(
            (predicted < 0) & (gold >= 0), np.maximum(gold, is_gold.shape[1] - 1 - gold), predicted - gold
        )
        labels = is_gold, is_predicted, is_gold & is_predicted, *within, predicted > gold, predicted < gold
        return np.concatenate([outcomes.codes, *labels, distance**2], axis=1)

    def summed(self, matrices: Numbers) -> Numbers:
        """The summed rows [..., width] of documents with these confusion matrices [..., C, C] of labels."""
        gold, predicted = np.divmod(np.arange(matrices.shape[-1] ** 2), matrices.shape[-1])
        rows = self.rows(Outcomes(gold, predicted, np.zeros((len(gold), self.code_width), np.int64)))
        return matrices.reshape(*matrices.shape[:-2], -1) @ rows

    def score(self, metric: str, documents: Sequence[Document], predictions: Sequence[Prediction]) -> float:
        """One metric that reads no rule."""
        return float(self.metrics(self.rows(self.outcomes(documents, predictions, rules=False)).sum(0))[metric])

    def scores(self, outcomes: Outcomes) -> dict[str, float]:
        """The metrics for which some document has gold labels."""
        summed = self.rows(outcomes).sum(0)
        return {name: float(value) for name, value in self.metrics(summed).items() if self.bears_on(name, summed)}

    def rule_violations(self, documents: Sequence[Document], predictions: Sequence[Prediction]) -> dict[str, int]:
        """Each rule's text → the segments that break it."""
        counts = np.zeros(len(self.schema.parsed_rules), np.int64)
        for pair in zip(documents, predictions, strict=True):
            counts += self.broken(*pair).sum(1)
        return {rule.text: int(count) for rule, count in zip(self.schema.parsed_rules, counts, strict=True)}

    def bears_on(self, metric: str, rows: Counts | Numbers) -> NDArray[np.bool_]:
        """Which rows a metric depends on."""
        gold = self._at.get(f"annotated of {self.schema.head_of(metric).name}", self._at["gold"])
        return np.asarray(rows[..., gold].sum(-1) > 0)

    def metrics(self, summed: Counts | Numbers) -> dict[str, Numbers]:
        """Each metric's values [...], from summed rows [..., width]."""
        heads = dict.fromkeys([*self.schema.segment_heads, *self.schema.heads])
        return {name: values for head in heads for name, values in self._metrics_of(head, summed).items()}

    def class_counts(self, head: Head, rows: Counts | Numbers) -> Numbers:
        """[3, ..., outputs]: a head's true positives, false positives and false negatives, from rows [..., width]."""
        if head.unit == "segment":
            return np.array([rows[..., self._at[name]][..., head.columns] for name in ("hits", "alarms", "misses")])
        right, predicted, gold = (rows[..., self._at[name]] for name in ("right", "predicted", "gold"))
        return np.array([right, predicted - right, gold - right])

    def _metrics_of(self, head: Head, summed: Counts | Numbers) -> dict[str, Numbers]:
        summed, schema = np.asarray(summed, np.float64), self.schema
        part, counts = {name: summed[..., at] for name, at in self._at.items()}, self.class_counts(head, summed)
        if head not in schema.gold_heads:  # beside heads on segments, the highest label alone is scored
            scores = _scores("", *counts[..., -1])
        else:
            scores = _by_class(head, schema.counts_absent, counts)
            scores |= self._of_sets_and_grades(part) if head == schema.label else {}
        if head.no_code:
            hits, _, misses = counts[..., :-1].sum(-1)
            scores |= _scores("coded_micro_", hits, part[f"coded alarms of {head.name}"][..., 0], misses)
        if head == schema.label and schema.ordered:
            scores["kappa"] = _kappa(part)
        named = {schema.prefix(head) + name: values for name, values in scores.items()}
        for i, group in enumerate(schema.rule_groups if head == schema.ranked else ()):
            named[f"violation_rate/{group}"] = _ratio(part["violations"][..., i], part["checked"][..., 0])
        return named

    def _of_sets_and_grades(self, part: Mapping[str, Numbers]) -> dict[str, Numbers]:
        scores: dict[str, Numbers] = {}
        for i, (name, members) in enumerate(zip(self.schema.positive_sets, self._sets, strict=True)):
            hits = part["within_set"][..., i]
            scores |= _scores(f"{name}_", hits, part["predicted"] @ members - hits, part["gold"] @ members - hits)
        if self.schema.graded:
            scores |= _scores("graded_", part["right"].sum(-1), part["too_high"][..., 0], part["too_low"][..., 0])
        return scores

    def violations(self, summed: Counts | Numbers) -> dict[str, int]:
        return dict(zip(self.schema.rule_groups, summed[self._at["violations"]].tolist(), strict=True))

    def confusion(self, *outcomes: Outcomes) -> Confusion:
        """Gold in rows, predictions in columns: the label's matrix or, with heads on segments, several by name.

        Each exclusive head has one, and each output of any other head a 2 × 2 matrix (off, on).
        """
        size = len(self.schema.labels)
        pairs = np.concatenate([(one.gold * size + one.predicted)[one.predicted >= 0] for one in outcomes])
        matrix: list[list[int]] = np.bincount(pairs, minlength=size**2).reshape(size, size).tolist()
        if not self.schema.segment_heads:
            return matrix
        summed, matrices = np.sum([one.codes.sum(0) for one in outcomes], 0), {}
        for head in self.schema.segment_heads:
            if cells := self._at.get(f"confusion of {head.name}"):
                matrices[head.name] = summed[cells].reshape(len(head.classes), -1).tolist()
                continue
            counts = (summed[self._at[name]][head.columns].tolist() for name in ("hits", "alarms", "misses", "unasked"))
            total = summed[self._at[f"annotated of {head.name}"]].item()
            for output, hit, alarm, miss, left in zip(head.outputs, *counts, strict=True):
                matrices[output] = [[total - left - hit - alarm - miss, alarm], [miss, hit]]
        return {**matrices, "label": matrix} if matrix else matrices
