"""One part of a cohort, such as an arm or a site: its shares as predicted and as corrected, and their differences."""

from dataclasses import astuple, dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from bench.exceptions import InputError
from bench.scoring.decisions import HeldOut, Scored
from bench.scoring.intervals import Interval
from bench.scoring.metrics import Numbers
from bench.scoring.questions import Question
from bench.scoring.random_gold import FEWEST_DOCUMENTS, Coded, documents_needed, hand_count, ppi_share
from bench.scoring.shares import Groups, opposition, share_of, totals, unrandom_column

ADJUSTED, PPI = "adjusted counts", "PPI++"
_MOST_SEEN = 0.2
"""The share of units that the model may have learnt from. Beyond it, the others no longer stand for the part."""
_SEEN = (
    "the model has learnt from many of these documents, so it errs less on them than on the held-out ones. Predict on "
    "other documents, or count their gold"
)
_NOT_RANDOM = "the rows with gold are not a random sample: {}. Draw them with equal chances, whatever is predicted"


@dataclass(frozen=True)
class Estimate:
    """What is known of one question's share in a part."""

    predicted: Interval
    corrected: Interval
    correction: str | None
    """`ADJUSTED` or `PPI`, where the corrected share has a value."""
    by_hand: Interval
    """From the random gold alone."""


@dataclass(frozen=True)
class Part:
    """N documents or segments, with a column for each class of one head."""

    scores: Numbers
    """[seeds, N, columns]"""
    decided: Numbers
    """[N, columns]"""
    gold: Numbers
    """[N, columns]; NaN where the cohort has none."""
    groups: Groups
    documents: Groups
    seen: NDArray[np.bool_]
    """Whether the model has learnt from each unit's document."""
    unlike: str | None = None
    """Why the held-out predictions do not stand for these units, if they do not."""
    strata: Groups | None = None
    """In a whole cohort: each unit's own part."""
    _doubts: dict[bytes, str | None] = field(default_factory=dict, init=False)

    def only(self, units: Groups) -> "Part":
        arrays = {name: getattr(self, name)[units] for name in ("decided", "gold", "groups", "documents", "seen")}
        return replace(self, scores=self.scores[:, units], **arrays)

    def by_document(self, unlike: str | None) -> "Part":
        """A document has a class if any of its units here has it."""
        starts = np.unique(self.documents, return_index=True)[1]
        scores, decided, gold = (np.maximum.reduceat(a, starts, -2) for a in (self.scores, self.decided, self.gold))
        # Of single segments drawn at random, only short documents are whole.
        gold[:, (np.isnan(gold) & ~np.isnan(np.fmax.reduceat(self.gold, starts))).any(0)] = np.nan
        return replace(self.only(starts), scores=scores, decided=decided, gold=gold, unlike=unlike)

    @property
    def _independent(self) -> Groups:
        """The share of a single group, such as one counsellor, is that group's own, and rests on its documents."""
        return self.groups if np.ptp(self.groups) else self.documents

    def unseen(self, question: Question) -> Scored:
        new = ~self.seen
        return list(question.of(self.scores[:, new])), self.groups[new], self.documents[new]

    def _why_not_random(self, sampled: NDArray[np.bool_]) -> str | None:
        """A sample that was drawn by predicted class, by doubt, by site or from the training data shows in the test."""
        scores, strata = self.scores.mean(0), self.groups * 0 if self.strata is None else self.strata
        features = {
            "the model has learnt from more or fewer of them than of the other rows": self.seen[:, None] * 1.0,
            "they are spread unevenly over the values of --by": np.equal.outer(strata, np.unique(strata)),
            "their predictions differ from those of the other rows": np.c_[scores, self.decided, scores * (1 - scores)],
        }
        column = unrandom_column(sampled, np.hstack(list(features.values())), [self.groups, self.documents])
        causes = [cause for cause, columns in features.items() for _ in columns.T]
        return None if column is None else _NOT_RANDOM.format(causes[column])

    def _by_gold(self, question: Question) -> tuple[Interval, Interval]:
        """The share as PPI++ corrects it, and as the gold alone has it."""
        gold = question.of(self.gold)
        sampled = ~np.isnan(gold)
        if (key := sampled.tobytes()) not in self._doubts:
            self._doubts[key] = None if sampled.all() else self._why_not_random(sampled)
        if self._doubts[key]:
            return Interval(why_not=self._doubts[key]), Interval()
        return ppi_share(gold, question.of(self.scores).mean(0), self._independent), hand_count(gold, self._independent)

    def _by_held_out(self, question: Question, held_out: HeldOut | None) -> Interval:
        """The share among the units that are new to the model. Its interval allows for any share among the others."""
        seen = float(self.seen.mean())
        if held_out is None or self.unlike or seen > _MOST_SEEN:
            return Interval(why_not=_SEEN if seen > _MOST_SEEN else self.unlike)
        share = held_out.adjusted_share(*self.unseen(question))
        if share.low is None or share.high is None:
            return share
        return Interval(share.value, share.low * (1 - seen), share.high * (1 - seen) + seen)

    def gold_count(self, question: Question) -> int:
        return int(np.count_nonzero(~np.isnan(question.of(self.gold))))

    def estimate(self, question: Question, held_out: HeldOut | None) -> Estimate:
        """Corrected by the part's random gold if it has any, and otherwise by the held-out predictions."""
        groups, has_gold = self._independent, self.gold_count(question)
        corrected, by_hand = (
            self._by_gold(question) if has_gold else (self._by_held_out(question, held_out), Interval())
        )
        predicted = share_of(totals(groups, question.of(self.decided)), totals(groups))
        return Estimate(
            predicted, corrected, None if corrected.value is None else PPI if has_gold else ADJUSTED, by_hand
        )

    def _pilot(self, question: Question, estimate: Estimate) -> Coded:
        """The units with gold, if they are a random sample."""
        gold = question.of(self.gold)
        known = ~np.isnan(gold) & (estimate.correction == PPI)
        return Coded(gold[known], question.of(self.scores).mean(0)[known], self.documents[known])

    def needed(self, question: Question, estimate: Estimate, width: float, held_out: Coded | None) -> int | None:
        """The random documents, in all, that an interval of this width needs. None where the part has too few.

        It plans from the part's random gold or, where that is too little, from the held-out units.
        """
        pilot, (_, low, high, _) = self._pilot(question, estimate), astuple(estimate.corrected)
        coded, total = (len(np.unique(documents)) for documents in (pilot.documents, self.documents))
        plans = [one for one in (pilot, held_out) if one and len(np.unique(one.documents)) >= FEWEST_DOCUMENTS]
        if not plans:
            raise InputError(
                f"--width plans from {FEWEST_DOCUMENTS} or more documents with gold on {question.name}, held out or "
                "drawn at random. Draw a first sheet with `bench next --cohort`, and give it with --gold-sheet."
            )
        needed = documents_needed(width, plans[0], question.of(self.scores).mean(0), self.documents, self._independent)
        if coded and low is not None and high - low <= width:
            return min(needed or coded, coded)
        return None if needed is None or coded == total else max(needed, coded + 1)


def difference(
    question: Question, held_out: HeldOut | None, parts: tuple[Part, Part], estimates: tuple[Estimate, Estimate]
) -> tuple[Interval, Interval]:
    """The first part's share minus the second's, as predicted and as corrected."""
    first, second = estimates
    opposed = opposition(*((part.groups, question.of(part.scores).mean(0)) for part in parts))
    predicted = first.predicted.minus(second.predicted, opposed)
    adjustable = not any(part.gold_count(question) or part.unlike or part.seen.mean() > _MOST_SEEN for part in parts)
    if held_out is None or not adjustable:
        return predicted, first.corrected.minus(second.corrected, opposed)
    gap = held_out.adjusted_difference(parts[0].unseen(question), parts[1].unseen(question), opposed)
    if gap.low is None or gap.high is None:
        return predicted, gap
    seen = sum(float(part.seen.mean()) for part in parts)
    return predicted, Interval(gap.value, max(gap.low - seen, -1), min(gap.high + seen, 1))
