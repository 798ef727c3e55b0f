"""For `bench predict`: a cohort's shares, rates and flags, from its predictions and the model's held-out ones."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, compress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import mannwhitneyu

from bench.data.tables.cohorts import Cohort
from bench.display.console import plural, warn
from bench.exceptions import InputError
from bench.records.held_out import Tested
from bench.records.manifest import Manifest
from bench.reporting.classes import untrusted_notices
from bench.scoring import questions
from bench.scoring.cohort_parts import Part, difference
from bench.scoring.decisions import HeldOut
from bench.scoring.intervals import Interval
from bench.scoring.predictions import Prediction, Probabilities
from bench.scoring.questions import Question
from bench.scoring.shares import Groups

NO_HELD_OUT = (
    "This model was saved in format 1, with no held-out predictions, so it can give no flags, no adjusted counts, no "
    "corrected rates and no scores for each code. Save it again with `bench run --save`."
)
_NO_GROUPS = (
    "This model was saved in format 2, which keeps no held-out groups, segments or lengths. So it can give no "
    "corrected rates and no scores for each code, and its intervals assume that each held-out document is another "
    "person's. Save it again with `bench run --save`."
)
_UNLIKE_LENGTH = 2
_MOST_COMPARED = 20
Rows = list[dict[str, Any]]
Members = Mapping[int, NDArray[np.bool_]]
"""A part's documents by their position, each with which of its coded segments are in the part."""


def _columns(share: Interval, name: str, prefix: str = "") -> dict[str, float | None]:
    return {f"{prefix}{name}": share.value, f"{prefix}low": share.low, f"{prefix}high": share.high}


@dataclass(frozen=True)
class CohortNumbers:
    manifest: Manifest
    tested: Tested | None
    cohort: Cohort
    """With its random gold, if it has any."""
    each: Sequence[Sequence[Probabilities]]
    """For each seed."""
    decided: Sequence[Prediction]
    unanswered: Collection[str]
    """The heads on which the cohort lacks many votes."""
    has_gold: bool

    @cached_property
    def _groups(self) -> Groups:
        names = [f"g{d.group}" if d.group else f"d{d.id}" for d in self.cohort.documents]
        return np.unique(names, return_inverse=True)[1]

    @cached_property
    def _seen(self) -> NDArray[np.bool_]:
        return self.tested.seen(self.cohort.documents) if self.tested else np.zeros(len(self.decided), bool)

    @cached_property
    def _blank(self) -> set[int]:
        """The documents that give the model nothing to read, such as a survey's skipped answers."""
        return {
            position
            for position, document in enumerate(self.cohort.documents)
            if not (document.words or document.votes or any(segment.votes for segment in document.segments))
        }

    @cached_property
    def _members(self) -> dict[str, Members]:
        """For each value of --by."""
        members = defaultdict[str, dict[int, NDArray[np.bool_]]](dict)
        for position, (document, values) in enumerate(zip(self.cohort.documents, self.cohort.values, strict=True)):
            coded = [values[i] for i in self.manifest.task_schema.coded_positions(document)]
            for value in filter(None, set(values) if position not in self._blank else ()):
                members[value][position] = np.array([cell == value for cell in coded], bool)
        return dict(sorted(members.items()))

    def _unlike_length(self, positions: Sequence[int]) -> str | None:
        """A longer document has more chances to score high, and a shorter one fewer."""
        if not (self.tested and self.tested.complete):
            return None
        ours, theirs = [self.cohort.documents[position].words for position in positions], self.tested.joined("words")
        cohort, held_out = np.median(ours), np.median(theirs)
        if max(cohort, held_out) <= _UNLIKE_LENGTH * min(cohort, held_out) or mannwhitneyu(ours, theirs).pvalue > 0.01:
            return None
        return (
            f"the documents are much {'longer' if cohort > held_out else 'shorter'} than the held-out ones, with a "
            f"median of {cohort:,.0f} words against {held_out:,.0f}"
        )

    def _unlike_votes(self, head: str) -> str | None:
        return "more votes are missing than among the held-out documents" if head in self.unanswered else None

    def _unlike_documents(self, members: Members, head: str) -> str | None:
        if not self.tested:
            return None
        if head == "codes" and (cut := sum(not kept.all() for kept in members.values())):
            return f"only part of {plural(cut, 'document')} counts here, and the held-out ones were whole"
        if not self.tested.complete and len(np.unique(self._groups)) < len(self._groups):
            return "one person may have several documents, and this model does not know who wrote its held-out ones"
        if length := self._unlike_length(list(members)):
            return f"{length}. Label a random sample, and give --random-gold"
        return self._unlike_votes(head)

    def _documents(self, members: Members, head: str) -> Part | None:
        """A document has a code if one of the part's own segments has it. Its label is that of the whole document."""
        schema, documents = self.manifest.task_schema, self.cohort.documents
        members = {position: kept for position, kept in members.items() if head == "label" or kept.any()}
        if not members:
            return None
        positions = np.array(list(members))
        scores = [[replace(seed[i], codes=seed[i].codes[kept]) for i, kept in members.items()] for seed in self.each]
        decided = [replace(self.decided[i], codes=self.decided[i].codes[kept]) for i, kept in members.items()]
        coded = ([documents[i].segments[n] for n in schema.coded_positions(documents[i])] for i in members)
        cut = [
            replace(documents[i], segments=tuple(compress(segments, kept)))
            for (i, kept), segments in zip(members.items(), coded, strict=True)
        ]
        gold = questions.document_gold(schema, cut)
        if any(d.coded and any(segment.codes is None for segment in d.segments) for d in cut):
            gold[:, len(schema.labels) :] = np.nan  # of single segments drawn at random, only short documents are whole
        return Part(
            np.array([questions.document_scores(schema, seed) for seed in scores]),
            questions.document_decisions(schema, decided),
            gold,
            self._groups[positions],
            positions,
            self._seen[positions],
            self._unlike_documents(members, head),
        )

    def _segments(self, parts: Sequence[Members]) -> Part:
        """Those of one part, or of several together."""
        members = [pair for part in parts for pair in part.items()]
        documents = [self.cohort.documents[position] for position, _ in members]
        owners = np.concatenate([np.full(kept.sum(), position) for position, kept in members])
        sizes = [sum(kept.sum() for kept in part.values()) for part in parts]
        return Part(
            np.array([np.concatenate([seed[i].codes[kept, :-1] for i, kept in members]) for seed in self.each]),
            np.concatenate([self.decided[i].codes[kept, :-1] for i, kept in members]) * 1.0,
            questions.segment_gold(self.manifest.task_schema, documents)[np.concatenate([k for _, k in members])],
            self._groups[owners],
            owners,
            self._seen[owners],
            self._unlike_votes("codes"),
            np.repeat(np.arange(len(parts)), sizes) if len(parts) <= _MOST_COMPARED else None,
        )

    def _rows(
        self, asked: Sequence[Question], parts: Mapping[str, Part], compared: Collection[str]
    ) -> tuple[Rows, Rows]:
        """Each part's share on each question, and the differences between each two of the `compared` parts."""
        shares, gaps = Rows(), Rows()
        if len(compared) > _MOST_COMPARED:
            warn(f"--by has over {_MOST_COMPARED} values, so they are not compared. Keep some with --where.")
            compared = ()
        for question in asked:
            known = self.tested and (self.tested.complete or not question.of_segments)
            held_out = self.tested.on(question) if self.tested and known else None
            estimates = {name: part.estimate(question, held_out) for name, part in parts.items()}
            of = {"kind": question.kind, "name": question.name}
            for name, part in parts.items():
                estimate = estimates[name]
                shares.append(
                    {"cohort": name, **of, "count": int(question.of(part.decided).sum())}
                    | {"documents": len(np.unique(part.documents))}
                    | ({"segments": len(part.documents)} if question.of_segments else {})
                    | _columns(estimate.predicted, "share")
                    | _columns(estimate.corrected, "share", "corrected_")
                    | {"correction": estimate.correction, "why_not": estimate.corrected.why_not}
                    | {"gold": part.gold_count(question) if self.has_gold else None}
                )
            for a, b in combinations(compared, 2):
                predicted, corrected = difference(
                    question, held_out, (parts[a], parts[b]), (estimates[a], estimates[b])
                )
                gaps.append(
                    {**of, "first": a, "second": b, **_columns(predicted, "difference")}
                    | {**_columns(corrected, "difference", "corrected_"), "why_not": corrected.why_not}
                )
        return shares, gaps

    def shares(self) -> tuple[Rows, Rows]:
        """The shares of documents in each part, and the differences between the parts."""
        shares, gaps = Rows(), Rows()
        for head in ("label", "codes"):
            asked = [question for question in questions.questions(self.manifest.task_schema) if question.head == head]
            if asked and head in self.manifest.trained:
                parts = {name: part for name, of in self._members.items() if (part := self._documents(of, head))}
                more_shares, more_gaps = self._rows(asked, parts, parts)
                shares, gaps = shares + more_shares, gaps + more_gaps
        return sorted(shares, key=lambda row: row["cohort"]), gaps

    def rates(self) -> tuple[Rows, Rows]:
        """The rates of segments in the whole cohort and in each part, and the differences between the parts."""
        members = {name: of for name, of in self._members.items() if any(kept.any() for kept in of.values())}
        if "codes" not in self.manifest.trained or not members:
            return [], []
        whole = "(all)" if "all" in members else "all"
        parts = {whole: self._segments(list(members.values()))} if len(members) > 1 else {}
        parts |= {name: self._segments([of]) for name, of in members.items()}
        rates, gaps = self._rows(questions.rate_questions(self.manifest.task_schema), parts, members)
        return sorted(rates, key=lambda row: (row["cohort"] != whole, row["cohort"])), gaps

    def screen(self, question: Question, held_out: HeldOut, recall: float) -> tuple[set[str], Rows]:
        """The ids of the flagged documents, and for each part the share that is flagged and the precision to expect.

        The threshold was set on whole documents, so a flag is of the whole document.
        """
        flagged, rows = set[str](), Rows()
        for name, members in self._members.items():
            part = self._documents({i: np.ones_like(kept) for i, kept in members.items()}, question.head)
            if part is None:
                continue
            if unlike := self._unlike_length(part.documents.tolist()) or self._unlike_votes(question.head):
                raise InputError(
                    f"--recall cannot be kept, since {unlike}. Train on documents like the cohort's, or leave out "
                    "--recall and sort the predictions by their probability."
                )
            flags = held_out.flags(list(question.of(part.scores)), recall)
            flagged |= {self.cohort.documents[position].id for position in part.documents[flags]}
            share = part.estimate(question, held_out).corrected.value
            rows.append(
                {"cohort": name, "of": question.name, "recall": recall, "positives": held_out.positives}
                | {"flagged": int(flags.sum()), "documents": len(flags), "share": float(flags.mean())}
                | {"positive_groups": held_out.groups_with(True)}
                | {"precision": None if share is None else held_out.precision(recall, share)}
            )
        if not rows:
            raise InputError("--recall: no document of the cohort has any text to screen. Check the column of text.")
        return flagged, rows

    def notices(self) -> Iterator[str]:
        """Sentences on what the numbers leave out, and on what the model cannot give or be trusted with."""
        if self._blank:
            warn(f"The cohort has {plural(len(self._blank), 'document')} with no text, which no share counts.")
        if several := sum(len(set(values) - {None}) > 1 for values in self.cohort.values):
            yield f"--by has several values in {plural(several, 'document')}. Such a document counts under each."
        if seen := int(self._seen.sum()):
            yield f"The model has learnt from {plural(seen, 'document')} here. Adjusted counts do not use them."
        if self.tested is None or not self.tested.complete:
            yield _NO_GROUPS if self.tested else NO_HELD_OUT
        elif "codes" in self.manifest.trained:
            scores = self.tested.scores(questions.rate_questions(self.manifest.task_schema))
            yield from untrusted_notices("This model", scores)
