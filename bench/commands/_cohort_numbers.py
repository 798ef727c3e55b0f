"""For `bench predict`: a cohort's shares, rates and flags, from its predictions and the model's held-out ones."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.data.tables.cohorts import Cohort
from bench.display.console import plural, warn
from bench.grouping import grouped
from bench.records.held_out import Tested
from bench.records.manifest import Manifest
from bench.reporting.classes import untrusted_notices
from bench.reporting.cohort import MOST_COMPARED, Cohorts, differences
from bench.scoring import questions
from bench.scoring.predictions import Prediction, Probabilities
from bench.scoring.shares import Groups

NO_HELD_OUT = (
    "This model was saved in format 1, with no held-out predictions, so it can give no flags, no adjusted counts, no "
    "corrected rates and no scores for each code. Save it again with `bench run --save`."
)
_NO_GROUPS = (
    "This model was saved in format 2, which keeps no held-out groups, segments or lengths. So it can give no "
    "corrected rates and no scores for each code, and its intervals take each held-out document for a different "
    "person's: with several from one, they are too narrow. Save it again with `bench run --save`."
)
_UNLIKE_LENGTH = 2
_FEWEST_GROUPS = 5


def _members(values: Iterable[Iterable[str]]) -> dict[str, list[int]]:
    pairs = sorted((value, i) for i, own in enumerate(values) for value in set(own))
    return {value: [i for _, i in own] for value, own in grouped(pairs, lambda pair: pair[0]).items()}


@dataclass(frozen=True)
class CohortNumbers:
    manifest: Manifest
    tested: Tested | None
    cohort: Cohort
    """With its random gold, if it has any."""
    each: Sequence[Sequence[Probabilities]]
    """For each seed."""
    decided: Sequence[Prediction]

    @property
    def _groups(self) -> Groups:
        names = [f"g{d.group}" if d.group else f"d{d.id}" for d in self.cohort.documents]
        return np.unique(names, return_inverse=True)[1]

    @property
    def documents(self) -> Cohorts:
        schema, cohort = self.manifest.task_schema, self.cohort
        cut = f"--where keeps only part of {plural(cohort.cut, 'document')}, and the held-out ones were whole"
        return Cohorts(
            _members(cohort.values),
            np.array([questions.document_scores(schema, own) for own in self.each]),
            questions.document_decisions(schema, self.decided),
            questions.document_gold(schema, cohort.documents),
            self._groups,
            np.arange(len(cohort.documents)),
            cut if cohort.cut and self.tested else None,
        )

    def shares(self) -> list[dict[str, Any]]:
        asked = (q for q in questions.questions(self.manifest.task_schema) if q.head in self.manifest.trained)
        documents, tested = self.documents, self.tested
        rows = [
            row for question in asked for row in documents.shares(question, tested.on(question) if tested else None)
        ]
        return sorted(rows, key=lambda row: row["cohort"])

    def rates(self) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
        """For the whole cohort and each of its parts; and the differences between the parts."""
        schema, cohort, tested = self.manifest.task_schema, self.cohort, self.tested
        if "codes" not in self.manifest.trained:
            return [], []
        pairs = zip(cohort.documents, cohort.values, strict=True)
        parts = _members([values[i]] for document, values in pairs for i in schema.coded_positions(document))
        owners = np.repeat(np.arange(len(self.decided)), [len(own.codes) for own in self.decided])
        whole = "(all)" if "all" in parts else "all"
        segments = Cohorts(
            {whole: range(len(owners)), **parts} if len(parts) > 1 else parts,
            np.array([np.concatenate([one.codes[:, :-1] for one in own]) for own in self.each]),
            np.concatenate([own.codes[:, :-1] for own in self.decided]) * 1.0,
            questions.segment_gold(schema, cohort.documents),
            self._groups[owners],
            owners,
        )
        rates = [
            row
            for question in questions.rate_questions(schema)
            for row in segments.shares(question, tested.on(question) if tested and tested.complete else None)
        ]
        rates.sort(key=lambda row: (row["cohort"] != whole, row["cohort"]))
        if len(parts) > MOST_COMPARED:
            warn(f"--by has over {MOST_COMPARED} values, so their rates are not compared. Keep some with --where.")
            return rates, []
        return rates, differences([row for row in rates if row["cohort"] != whole])

    def notices(self) -> Iterator[str]:
        """Of what the model cannot give, or be trusted with."""
        if self.tested is None or not self.tested.complete:
            yield _NO_GROUPS if self.tested else NO_HELD_OUT
        elif "codes" in self.manifest.trained:
            scores = self.tested.scores(questions.rate_questions(self.manifest.task_schema))
            yield from untrusted_notices("This model", scores)

    def warn_of_few_groups(self) -> None:
        """A study's table often has its arms in a column of that name."""
        groups, documents = len(np.unique(self._groups)), len(self.cohort.documents)
        if groups < _FEWEST_GROUPS and groups < documents:
            warn(
                f"The cohort's {documents:,} documents are in only {plural(groups, 'group')}, and the intervals take "
                "a group for one person. If that column has arms or sites, they are wrong: give --column group=NAME, "
                "with the column of people or of documents."
            )

    def warn_of_differences(self) -> None:
        """Between the cohort and the held-out documents."""
        if not (self.tested and self.tested.complete):
            return
        ours, theirs = (
            np.median(own) for own in ([d.words for d in self.cohort.documents], self.tested.joined("words"))
        )
        if max(ours, theirs) > _UNLIKE_LENGTH * min(ours, theirs):
            warn(
                f"The cohort's documents are much {'longer' if ours > theirs else 'shorter'} than the held-out ones: "
                f"a median of {ours:,.0f} words against {theirs:,.0f}. Adjusted counts and flags may not hold. For "
                "shares, label a random sample and give --random-gold."
            )
        groups, documents = (len(np.unique(self.tested.joined(name))) for name in ("groups", "positions"))
        if groups < documents and not self.cohort.has_groups:
            warn(
                "The cohort has no column 'group', so each document is taken for a different person's. If one has "
                "several, the intervals are too narrow: give --column group=ITS_NAME."
            )
