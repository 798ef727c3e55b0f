"""What a task's tables must have: the columns that the task names, columns of gold, and the coded roles."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches
from itertools import product
from unicodedata import normalize

from bench.data.heads import CODES, LABEL
from bench.data.schema import Schema
from bench.data.tables.codes import is_ticked
from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.join import Joined
from bench.data.tables.rows import Row
from bench.data.tables.vote_files import VOTE_COLUMNS
from bench.display.console import plural, say, warn
from bench.exceptions import InputError
from bench.grouping import grouped

_OTHER_WAYS = {CODES: "; or use `code_columns = true`", LABEL: '; or use `labels_file = "..."`'}


def check_named_columns(samples: Sequence[Row], dialect: Dialect, optional: Collection[str]) -> None:
    """Some table has each column that the task file names. `samples` has a row of each table."""
    listed = [(column, theirs) for column, several in dialect.several.items() for theirs in several]
    for column, theirs in [*dialect.columns.items(), *listed]:
        if column not in VOTE_COLUMNS and not any(caseless(theirs) in row.header for row in samples):
            if column not in optional:
                key = f"`column` under [heads.{column}]" if column in dialect.heads else f"`{column}` under [columns]"
                raise InputError(f"{samples[0].file}: no column '{theirs}'. Fix {key}.")
            say(f"{samples[0].file} has no column '{theirs}', so it gives no gold {column}.")


def check_gold_columns(
    samples: Sequence[Row], of_labels: Sequence[Row], schema: Schema, dialect: Dialect, has_votes: bool
) -> None:
    """`samples` has a row of each table of segments, and `of_labels` one of the labels file, if there is one."""
    for head in schema.heads:
        lacking = [row for row in (*samples, *of_labels) if head.name not in row and not is_ticked(row, head)]
        if head in schema.gold_heads and len(lacking) == len(samples) + len(of_labels):
            other_way = _OTHER_WAYS.get(head.name, "")
            fix = dialect.fix("Rename the column that holds them", head.name, "ITS_NAME", other_way)
            if samples[0].is_nested:
                fix += " A nested field is named with dots, as in annotations.0.result.0.value.choices."
            fix += " Votes alone are not enough: scoring needs some gold labels." if has_votes else ""
            fix += " With no gold yet, set `gold_files = []`."
            raise InputError(f"{samples[0].file}: no column '{head.name}'. {fix}")
        for row in (row for row in lacking if row not in of_labels):
            if head.unit == "segment":
                say(f"{row.file} has no column '{head.name}', so its documents are uncoded there.")
            elif not of_labels:
                warn(f"{row.file} has no column 'label', so its documents have no label.")


def check_roles(rows: Sequence[Joined], coded_roles: Sequence[str], others: Collection[str]) -> None:
    """Each coded role speaks. A mistyped role is refused, since its rows would lose their gold and predictions."""
    roles = grouped(rows, lambda joined: joined.segment.role or "")
    if absent := [role for role in coded_roles if role not in roles]:
        raise InputError(f"{rows[0].row.file}: no row has the coded role '{absent[0]}'. Fix the role column.")
    for role, coded in product(sorted(roles.keys() - {*coded_roles, *map(caseless, others)}), coded_roles):
        is_near = get_close_matches(normalize("NFKC", role), [coded], cutoff=0.8)
        if is_near and len(roles[role]) < 0.9 * len(roles[coded]):
            raise roles[role][0].row.error(
                f"its role, in {plural(len(roles[role]), 'row')}, is nearly '{coded}'. Correct it. If it is another "
                'speaker, list it in the task file, as in `other_roles = ["ITS NAME"]`.'
            )
