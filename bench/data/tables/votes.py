"""Votes in the columns of a user's table, a column for each labeller."""

import re
from collections.abc import Mapping, Sequence

from bench.data.documents import Schema, Vote
from bench.data.labellers import Labeller
from bench.data.tables.codes import parse_codes
from bench.data.tables.rows import Row
from bench.exceptions import InputError


def parse_vote(row: Row, column: str, schema: Schema) -> str | None:
    """An empty cell abstains. So does -1, unless that is a label."""
    cell = row[column]
    if not cell or (re.fullmatch(r"-1([.,]0+)?", cell) and "-1" not in schema.labels):
        return None
    return row.choose(
        cell, schema.labels, column if column in ("vote", "label") else f"{column.replace(' ', ' of ', 1)}:"
    )


def vote_columns(voters: Mapping[str, Labeller]) -> dict[str, str]:
    """The names under which a table's reader finds the labellers' columns."""
    return {f"vote {name}": labeller.column or "" for name, labeller in voters.items()}


def votes_of(rows: Sequence[Row], voters: Mapping[str, Labeller], schema: Schema) -> dict[str, str]:
    """On one document's label. A vote may stand on any or all of its rows."""
    found: dict[str, tuple[str, Row]] = {}
    names = [name for name, labeller in voters.items() if not labeller.on_codes(schema)]
    for row in rows:
        for name in names:
            vote = parse_vote(row, f"vote {name}", schema)
            if vote is not None and found.setdefault(name, (vote, row))[0] != vote:
                raise row.error(f"'{name}' gave this document another vote in {found[name][1].place}. Keep one.")
    return {name: vote for name, (vote, _) in found.items()}


def code_votes_of(row: Row, role: str | None, voters: Mapping[str, Labeller], schema: Schema) -> dict[str, Vote]:
    """On one segment's codes. As in the gold, `none` on a row of another role says nothing."""
    cells = {name: parse_codes(row, schema, f"vote {name}") for name, own in voters.items() if own.on_codes(schema)}
    if schema.coded_role in (None, role):
        return {name: vote for name, vote in cells.items() if vote is not None}
    if name := next(filter(cells.get, cells), None):
        raise row.error(f"'{name}' votes here, but only the role '{schema.coded_role}' is coded. Empty that cell.")
    return {}


def require_vote_columns(samples: Sequence[Row], voters: Mapping[str, Labeller]) -> None:
    """`samples` has a row of each table."""
    for name, labeller in voters.items():
        if not any(f"vote {name}" in row for row in samples):
            raise InputError(
                f"{samples[0].file}: no column '{labeller.column}', which holds the votes of the labeller '{name}'."
            )
