"""Records of formats 1 to 3."""

from collections.abc import Mapping
from typing import Any

from bench.records.upgrades.settings import upgraded_settings


def upgraded_record(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    """A record in format 4. Raises ValueError where an earlier one lacks a part, or has one of the wrong type."""
    if stored.get("format") not in (1, 2, 3):
        return stored
    try:
        schema, documents = stored["schema"], stored["documents"]
        return {
            **stored,
            "format": 4,
            "settings": upgraded_settings(stored["settings"], stored["format"]),
            # Before protocol 4, every macro average counted every declared class.
            "schema": {**schema, "counts_absent": True} if stored["protocol"] < 4 else schema,
            "documents": _from_counts(documents, schema) if "counts" in documents else documents,
        }
    except (LookupError, TypeError) as error:
        raise ValueError("the record is not whole") from error


def _from_counts(documents: Mapping[str, Any], schema: Mapping[str, Any]) -> dict[str, Any]:
    """The test documents as columns. A row of `counts` is its label's confusion matrix, and then its code counts."""
    size, rows = len(schema["labels"]), documents["counts"]
    if any(len(row) < size**2 or sum(row[: size**2]) > 1 for row in rows):
        raise ValueError("its counts do not fit its labels")
    pairs = [divmod(row.index(1), size) if any(row[: size**2]) else (None, None) for row in rows]
    return {
        "position": documents["position"],
        "group": documents["group"],
        "gold": [gold for gold, _ in pairs],
        "predicted": [predicted for _, predicted in pairs],
        "code_counts": [row[size**2 :] if any(row[size**2 :]) else [] for row in rows if schema["codes"]],
    }
