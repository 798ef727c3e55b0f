"""For `bench predict`: a cohort's shares, rates and flags, from its predictions and the model's held-out ones."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from itertools import chain, combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import mannwhitneyu

from bench.data.heads import Head
from bench.data.tables.cohorts import Cohort
from bench.display.console import plural, warn
from bench.exceptions import InputError
from bench.records.held_out import Tested
from bench.records.manifest import Manifest
from bench.reporting.classes import untrusted_notices
from bench.scoring.cohort_parts import Part, difference
from bench.scoring.decisions import HeldOut
from bench.scoring.intervals import Interval
from bench.scoring.predictions import Prediction, Probabilities, chances_of, decisions_of
from bench.scoring.questions import Question, questions, rate_questions
from bench.scoring.shares import Groups

NO_HELD_OUT = (
    "This model has no held-out predictions, since it is a `Classifier` or was saved in format 1. So it can give no "
    "flags, adjusted counts, corrected rates or scores for each code. For those, save one with `bench run --save`."
)
_NO_GROUPS = (
    "This model was saved in format 2, which keeps no held-out groups, segments or lengths. So it can give no "
    "corrected rates and no scores for each code, and its intervals assume that each held-out document is another "
    "person's. Save it again with `bench run --save`."
)
_UNLIKE_LENGTH = 2
_MOST_COMPARED = 20
Rows = list[dict[str, Any]]


class Shares(NamedTuple):
    shares: Rows
    differences: Rows


def _columns(name: str, predicted: Interval, corrected: Interval) -> dict[str, object]:
    keys = name, "low", "high", f"corrected_{name}", "corrected_low", "corrected_high", "why_not"
    return dict(zip(keys, (*astuple(predicted)[:3], *astuple(corrected)), strict=True))


@dataclass(frozen=True)
class CohortNumbers:
    manifest: Manifest
    tested: Tested | None
    cohort: Cohort
    """With its gold, if it has any."""
    seeds: Sequence[Sequence[Probabilities]]
    decided: Sequence[Prediction]
    unanswered: Collection[str]
    """The heads on which the cohort lacks many votes."""
    has_gold: bool
    width: float | None = None
    """That of the intervals to plan for."""

    @cached_property
    def _groups(self) -> Groups:
        names = [f"g{d.group}" if d.group else f"d{d.id}" for d in self.cohort.documents]
        return np.unique(names, return_inverse=True)[1]

    @cached_property
    def seen(self) -> NDArray[np.bool_]:
        return self.tested.seen(self.cohort.documents) if self.tested else np.zeros(len(self.decided), bool)

    @cached_property
    def blank(self) -> list[bool]:
        """Which documents give the model nothing to read, such as a survey's skipped answers."""
        return [not (d.words or d.votes or any(s.votes for s in d.segments)) for d in self.cohort.documents]

    def _members(self, head: Head) -> dict[str, Groups]:
        """For each value of --by, the numbers of the head's units that have it."""
        members, documents = defaultdict(list), zip(self.cohort.documents, self.cohort.values, self.blank, strict=True)
        units = (
            () if blank else values[span] for document, values, blank in documents for span in head.spans(document)
        )
        for unit, values in enumerate(units):
            for value in filter(None, set(values)):
                members[value].append(unit)
        return {value: np.array(members[value]) for value in sorted(members)}

    def _units(self, head: Head) -> Part:
        """All of a head's units, whether or not they count."""
        schema, documents, classes = self.manifest.task_schema, self.cohort.documents, slice(len(head.classes))
        owners = head.owners(documents)
        chosen = np.array([document.id in self.cohort.chosen for document in documents])
        return Part(
            np.array([chances_of(schema, head, documents, seed)[:, classes] for seed in self.seeds], np.float64),
            decisions_of(schema, head, documents, self.decided)[:, classes].astype(np.float64),
            np.where(chosen[owners, None], np.nan, head.gold_table(documents)),
            *(self._groups[owners], owners, self.seen[owners]),
            "more votes are missing than among the held-out documents" if head.name in self.unanswered else None,
        )

    def _unlike_length(self, part: Part) -> str | None:
        """A longer document has more chances to score high, and a shorter one fewer."""
        if not (self.tested and self.tested.complete):
            return None
        ours, theirs = [self.cohort.documents[i].words for i in np.unique(part.documents)], self.tested.joined("words")
        cohort, held_out = np.median(ours), np.median(theirs)
        if max(cohort, held_out) <= _UNLIKE_LENGTH * min(cohort, held_out) or mannwhitneyu(ours, theirs).pvalue > 0.01:
            return None
        return (
            f"the documents are much {'longer' if cohort > held_out else 'shorter'} than the held-out ones, with a "
            f"median of {cohort:,.0f} words against {held_out:,.0f}"
        )

    def _documents(self, units: Part, members: Groups) -> Part:
        """The documents of some units, with the reason why the held-out ones do not stand for them, if there is one."""
        part = units.only(members)
        positions, sizes = np.unique(part.documents, return_counts=True)
        if not self.tested:
            unlike = None
        elif cut := int((sizes < np.bincount(units.documents)[positions]).sum()):
            unlike = f"only part of {plural(cut, 'document')} counts here, and the held-out ones were whole"
        elif not self.tested.complete and len(np.unique(self._groups)) < len(self._groups):
            unlike = "one person may have several documents, and this model does not know who wrote its held-out ones"
        elif unlike := self._unlike_length(part):
            unlike += ". Have a random sheet coded, from `bench next --cohort`, and give it with --gold-sheet"
        return part.by_document(unlike or part.unlike)

    def _add(self, to: Shares, asked: Iterable[Question], parts: Mapping[str, Part], compared: Collection[str]) -> None:
        """Adds each part's share on each question, and the differences between each two of the `compared` parts."""
        shares = {name: Rows() for name in parts}
        if len(compared) > _MOST_COMPARED:
            warn(f"--by has over {_MOST_COMPARED} values, so they are not compared. Keep some with --where.")
            compared = ()
        for question in asked:
            known = self.tested and (self.tested.complete or not question.of_segments)
            held_out = self.tested.on(question) if self.tested and known else None
            estimates = {name: part.estimate(question, held_out) for name, part in parts.items()}
            is_planned = question.of_segments or not self.manifest.task_schema.segment_heads
            pilot = self.tested.coded(question) if self.tested and known and self.width else None
            about = {"kind": question.kind, "head": question.head, "name": question.name}
            for (name, part), estimate in zip(parts.items(), estimates.values(), strict=True):
                shares[name].append(
                    {"cohort": name, **about, "count": int(question.of(part.decided).sum())}
                    | {"documents": len(np.unique(part.documents))}
                    | ({"segments": len(part.documents)} if question.of_segments else {})
                    | _columns("share", estimate.predicted, estimate.corrected)
                    | {"correction": estimate.correction, "gold": part.gold_count(question) if self.has_gold else None}
                    | dict(zip(("gold_share", "gold_low", "gold_high"), astuple(estimate.by_hand), strict=False))
                )
                if self.width and is_planned:
                    shares[name][-1]["needed"] = part.needed(question, estimate, self.width, pilot)
            for a, b in combinations(compared, 2):
                gap = difference(question, held_out, (parts[a], parts[b]), (estimates[a], estimates[b]))
                to.differences.append({**about, "first": a, "second": b, **_columns("difference", *gap)})
        to.shares.extend(chain(*shares.values()))

    def _trained(self, heads: Iterable[Head]) -> Iterator[tuple[Head, Part, dict[str, Groups]]]:
        return ((head, self._units(head), self._members(head)) for head in heads if head.name in self.manifest.trained)

    def shares(self) -> Shares:
        """The shares of documents in each part."""
        schema, shares = self.manifest.task_schema, Shares([], [])
        for head, units, members in self._trained(schema.heads):
            parts = {name: self._documents(units, numbers) for name, numbers in members.items()}
            self._add(shares, (q for q in questions(schema) if q.head == head.name), parts, members)
        shares.shares.sort(key=lambda row: row["cohort"])
        return shares

    def rates(self) -> Shares:
        """The shares of each head's segments, in the whole cohort and in each part."""
        schema, rates = self.manifest.task_schema, Shares([], [])
        for head, units, members in self._trained(schema.segment_heads):
            parts = {name: units.only(numbers) for name, numbers in members.items()}
            if len(members) > 1:
                strata = np.repeat(np.arange(len(members)), list(map(len, members.values())))
                whole = units.only(np.concatenate(list(members.values())))
                whole = replace(whole, strata=strata if len(members) <= _MOST_COMPARED else None)
                parts = {"(all)" if "all" in members else "all": whole, **parts}
            self._add(rates, (q for q in rate_questions(schema) if q.head == head.name), parts, members)
        return rates

    def needed(self, rows: Rows) -> int | None:
        """The size of a sample of the whole cohort that gives each of these shares the documents that it needs."""
        total, planned = self.blank.count(False), [row for row in rows if "needed" in row]
        if not planned or any(row["needed"] is None for row in planned):
            return None
        return int(max(math.ceil(row["needed"] * total / row["documents"]) for row in planned))

    def screen(self, question: Question, held_out: HeldOut, recall: float) -> tuple[set[str], Rows]:
        """The ids of the flagged documents, and for each part the share that is flagged and the precision to expect.

        The threshold was set on whole documents, so a flag is of the whole document.
        """
        schema, flagged, rows = self.manifest.task_schema, set[str](), Rows()
        units = self._units(schema.head(question.head))
        for name, positions in self._members(schema.label).items():
            if not len(members := np.flatnonzero(np.isin(units.documents, positions))):
                continue
            part = self._documents(units, members)
            if unlike := self._unlike_length(part) or units.unlike:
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
        manifest, schema = self.manifest, self.manifest.task_schema
        if blank := sum(self.blank):
            warn(f"The cohort has {plural(blank, 'document')} with no text, which no share counts.")
        if several := sum(len(set(values) - {None}) > 1 for values in self.cohort.values):
            yield f"--by has several values in {plural(several, 'document')}. Such a document counts under each."
        if seen := int(self.seen.sum()):
            yield f"The model has learnt from {plural(seen, 'document')} here. Adjusted counts do not use them."
        if chosen := sum(d.id in self.cohort.chosen and d.has_gold for d in self.cohort.documents):
            yield (
                f"The gold of {plural(chosen, 'document')} corrects no share. It is from a sheet with a column `fold`, "
                "which was drawn to train on. `bench next --cohort` draws a random one."
            )
        if self.tested is None or not self.tested.complete:
            yield _NO_GROUPS if self.tested else NO_HELD_OUT
        else:
            trained = [question for question in rate_questions(schema) if question.head in manifest.trained]
            yield from untrusted_notices("This model", self.tested.scores(trained))
        for head in schema.heads:
            if head.name not in manifest.trained:
                yield f"{manifest.method} never trains the '{head.name}' head, so that column means nothing."
            elif silent := int((head.sizes(self.cohort.documents) == 0).sum()):
                yield f"The role '{head.role}' is absent from {plural(silent, 'document')}: its shares omit those."
        if manifest.sample:
            yield "This model was trained on a synthetic sample: its predictions mean nothing."
