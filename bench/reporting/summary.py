"""The rows of tables as JSON: the `summary` of a command's result."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from bench.reporting.classes import classes_as_json
from bench.reporting.rows import MethodRow
from bench.reporting.tables import Table


def _row_as_json(table: Table, row: MethodRow) -> dict[str, Any]:
    summary, estimate, difference = row.summary, row.estimate, table.differences.get(row)
    shared = ("task", "method", "kind", "profile", "sample", "study", "labels", "gold", "fingerprint", "overridden")
    return {
        **{name: getattr(row.first, name) for name in shared},
        "encoder": table.conditions.encoder,
        "gold_total": row.mean_of("gold_total"),
        "unread_share": row.mean_of("unread_share"),
        "seeds": sorted(summary.seeds),
        "metric": table.schema.metric,
        "score": estimate and estimate.value,
        "sd": estimate and summary.metrics[table.schema.metric].sd,
        "low": estimate and estimate.bounds(0.0, 1.0)[0],
        "high": estimate and estimate.bounds(0.0, 1.0)[1],
        "against": difference and difference.against.name,
        "difference": difference and difference.estimate.value,
        "difference_low": difference and difference.estimate.bounds()[0],
        "difference_high": difference and difference.estimate.bounds()[1],
        "p_holm": difference and difference.p_holm,
        "seconds": row.seconds,
        "trained": row.first.trained,
        "notes": row.notes,
        "metrics": {name: asdict(spread) for name, spread in summary.metrics.items()},
        **classes_as_json(summary.by_code if row.trained_for("micro_f1") else {}),
        "confusion": summary.confusion,
        "violations": summary.violations,
        "rule_violations": summary.rule_violations,
    }


def summary_of(tables: Sequence[Table]) -> list[dict[str, Any]]:
    return [_row_as_json(table, row) for table in tables for row in table.rows]
