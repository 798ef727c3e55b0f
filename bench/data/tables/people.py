"""A column of people that the task file does not name. Their documents would fall on both sides of a fold."""

import re
from collections.abc import Sequence

from bench.data.splits import FOLDS
from bench.data.tables.dialects import FLAGS
from bench.data.tables.rows import Row

_PERSON = re.compile(
    r"(user|author|patient|participant|person|subject|client|student|respondent|caller|member)[ _.-]?(id|name|no)?"
)
_ID = re.compile(r"(.*[ _.-])?(\w?id|uuid)")


def refuse_unnamed_people(documents: Sequence[Sequence[Row]], tolerated: float = 0) -> None:
    """`documents` have the rows of one table. The share `tolerated` of them may repeat a person."""
    first = documents[0][0]
    if "group" in first.dialect.unread:
        return
    for column in first.unread:
        if _PERSON.fullmatch(column) or ("document" not in first and _ID.fullmatch(column)):
            values = [{row.under(column) for row in rows} - {""} for rows in documents]
            if max(map(len, values)) == 1 and FOLDS <= len(set[str]().union(*values)) < (1 - tolerated) * sum(
                map(len, values)
            ):
                fix = first.dialect.fix("If it says whose they are, rename it `group`", "group", column)
                why, skip = "one person must stay in one fold", 'put `group = ""` there'
                if first.dialect.set_in == FLAGS:
                    why, skip = "an interval must count each person once", "add `--column group=`"
                raise first.error(
                    f"several documents share a value of '{column}', and {why}. {fix} If it does not, {skip}."
                )
