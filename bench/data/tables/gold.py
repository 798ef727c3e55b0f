"""The gold in a table: one column's, or the strict majority of several experts' columns."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from bench.data.documents import Schema
from bench.data.tables.cells import Listed
from bench.data.tables.codes import parse_codes, ticked_codes
from bench.data.tables.rows import Row
from bench.display.console import plural, warn


def majority_label(answers: Collection[str]) -> str | None:
    """Of the experts who answered."""
    return next((label for label, count in Counter(answers).items() if 2 * count > len(answers)), None)


def majority_codes(answers: Collection[frozenset[str]]) -> frozenset[str] | None:
    """Each code is decided by itself, and a tie on any leaves the segment with no gold."""
    counts = Counter(code for answer in answers for code in answer)
    if not answers or any(2 * count == len(answers) for count in counts.values()):
        return None
    return frozenset(code for code, count in counts.items() if 2 * count > len(answers))


def gold_codes(row: Row, schema: Schema, role: str | None) -> tuple[frozenset[str] | None, dict[str, frozenset[str]]]:
    """A segment's codes and, where there are several experts, each one's."""
    coded = schema.coded_role in (None, role)
    columns = row.parts("codes") or {"": "codes"}
    if f"code {schema.codes[0]}" in row:
        found = {"": ticked_codes(row, schema, coded)}
    else:
        found = {expert: parse_codes(row, schema, column, coded) for expert, column in columns.items()}
    if not coded and any(found.values()):
        raise row.error(f"it has codes, but only the role '{schema.coded_role}' is coded. Fix its role or codes.")
    answers = {expert: codes for expert, codes in found.items() if coded and codes is not None}
    return majority_codes(answers.values()), {expert: codes for expert, codes in answers.items() if expert}


def warn_of_ties(rows: Sequence[Row], unit: str) -> None:
    """`rows` has one of each unit that the experts have left with no gold."""
    if rows:
        warn(
            f"The experts have no strict majority on {plural(len(rows), unit)} (first: {rows[0].place}). "
            f"Such a {unit} has no gold."
        )


def warn_of_empty_lists(rows: Iterable[Row]) -> None:
    """Annotation tools export an untouched row as []. `rows` are those of the coded role."""
    cells = [(row, row.raw(column)) for row in rows for column in (row.parts("codes").values() or ["codes"])]
    cells = [(row, cell) for row, cell in cells if "codes" in row]
    empty = [row for row, cell in cells if (not cell.value if isinstance(cell, Listed) else cell.strip() == "[]")]
    # A file that also has gaps tells the two apart by itself.
    if not empty or not all(cell for row, cell in cells if row.file == empty[0].file):
        return
    warn(
        f"{empty[0].file} has an empty list of codes in {plural(len(empty), 'row')} (first: row {empty[0].number}). "
        "Each is read as annotated with no code. If nobody has looked at them, export only the finished rows, or "
        'write null there. If they have no code, writing ["none"] ends this warning.'
    )
