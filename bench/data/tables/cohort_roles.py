"""A cohort's speakers, under the names of the roles that a saved model knows."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from bench.data.schema import Schema
from bench.data.tables.dialects import caseless
from bench.data.tables.rows import Row
from bench.data.tables.transcripts import HOW_TO_LIST, OTHERS, doubt_of_others
from bench.display.console import plural
from bench.exceptions import InputError
from bench.grouping import grouped


@dataclass(frozen=True)
class Roles:
    schema: Schema
    known: Collection[str] | None
    """The task's roles, with "" if some segment had none. None for a model that does not list them."""
    renamed: Mapping[str, str]
    dropped: Collection[str]

    @classmethod
    def checked(
        cls, schema: Schema, known: Collection[str] | None, renamed: Mapping[str, str], dropped: Collection[str]
    ) -> "Roles":
        """From the flags `--role` and `--drop-role`."""
        if (renamed or dropped) and not schema.segment_heads:
            raise InputError("--role and --drop-role are for a model of codes, and this one has none. Leave them out.")
        names = {caseless(theirs): caseless(ours) for theirs, ours in renamed.items()}
        if known and (strange := set(names.values()) - set(known)):
            raise InputError(
                f"--role: the model has no role '{min(strange)}'. It has {', '.join(filter(None, known))}."
            )
        return cls(schema, known, names, set(map(caseless, [dropped] if isinstance(dropped, str) else dropped)))

    def _written(self, row: Row) -> str:
        role = row.required("role") if self.schema.coded_roles else row["role"]
        return "" if self.schema.has_passages else caseless(role)

    def _key(self, row: Row) -> str:
        """The name under which the flags hold the row's role."""
        role, named = self._written(row), (*(self.known or ()), *self.schema.coded_roles, *self.renamed, *self.dropped)
        return role if role in named else OTHERS

    def of(self, row: Row) -> str | None:
        return self.renamed.get(self._key(row), self._written(row)) or None

    def drops(self, row: Row) -> bool:
        return self._key(row) in self.dropped

    def check(self, rows: Sequence[Row]) -> None:
        """Refuses a role that the model has not met: it may be the coded speaker under another name."""
        sizes, coded = Counter(self.of(row) or "" for row in rows if not self.drops(row)), self.schema.coded_roles
        if coded and not any(map(sizes.get, coded)):
            raise InputError(
                f"{rows[0].file}: no row has the coded role '{coded[0]}'. Fix the role column, or name that speaker "
                f"with `--role 'ITS_NAME={coded[0]}'`." + f" Or list the speakers {HOW_TO_LIST}." * bool(rows[0].origin)
            )
        for turns in grouped((row for row in rows if row.origin), lambda row: row["document"]).values():
            speakers = {self._written(row): row for row in turns if not self.drops(row)}
            others = [name for name, row in speakers.items() if self._key(row) == OTHERS and OTHERS in self.renamed]
            if doubt := doubt_of_others({name: self.of(row) for name, row in speakers.items()}, others):
                raise turns[0].error(f"{doubt} Name its speakers with --role, or {HOW_TO_LIST}.")
        known = self.known
        if known is None:
            # Of a conversation's two speakers, the one who is not coded is known well enough.
            known = (
                [*coded, *[role for role, _ in sizes.most_common() if role not in coded][:1]] if coded else list(sizes)
            )
        if strangers := [row for row in rows if (self.of(row) or "") not in known and not self.drops(row)]:
            name, roles = "ITS_NAME" if self.of(strangers[0]) else OTHERS, sorted(filter(None, self.known or ()))
            raise strangers[0].error(
                f"the model has not met this row's role ({plural(len(strangers), 'such row')} in all)"
                f"{'; it knows ' + ', '.join(roles) if roles else ''}. Say who that is, as with "
                f"`--role '{name}={(coded or roles)[0]}'`, or leave those rows out with `--drop-role '{name}'`."
                + f" Or list the speakers {HOW_TO_LIST}."
                * bool(strangers[0].origin)
            )
