"""Finds the columns of votes, by reading each as a run would."""

from collections.abc import Sequence

from bench.data.documents import Vote
from bench.data.drafts.names import Trust, is_beside_the_point, means, trust, weak_source
from bench.data.drafts.state import Draft, Voter, flag, listed
from bench.data.drafts.table import Column
from bench.data.drafts.values import agree, is_number
from bench.data.tables.answer_reader import AnswerReader, NoAnswer, yes_or_no
from bench.data.tables.cells import Unreached
from bench.data.tables.dialects import caseless
from bench.display.console import plural

_Answers = Sequence[Vote | NoAnswer]
_ACCEPTED = ("approved", "accepted")


def _answers(column: Column, reader: AnswerReader) -> _Answers:
    read = {cell: reader.read(cell) for cell in set(column.cells)}
    pairs = zip(column.raw, column.cells, strict=True)
    return [NoAnswer.UNREADABLE if isinstance(raw, Unreached) else read[cell] for raw, cell in pairs]


def _is_vote(answer: Vote | NoAnswer) -> bool:
    return not isinstance(answer, NoAnswer)


def _share_read(answers: _Answers) -> float:
    """Of the cells that do not abstain. It is 0 where they all say "no code"."""
    votes = list(filter(_is_vote, answers))
    return len(votes) / (len(votes) + answers.count(NoAnswer.UNREADABLE)) if any(votes) else 0.0


def _unreadable(column: Column, answers: _Answers, kind: str) -> str:
    rows = [row for row, answer in zip(column.rows, answers, strict=True) if answer is NoAnswer.UNREADABLE]
    if not rows:
        return ""
    return (
        f"'{column.name}' has {plural(len(rows), 'answer')} outside the {kind} (first: row {rows[0]}), read as "
        f"abstaining. To count such an answer, add it to the {kind}, or map it with `values`."
    )


def _voter(draft: Draft, column: Column, reader: AnswerReader) -> Voter | None:
    answers, kind = _answers(column, reader), "codes" if reader.on_codes else "labels"
    if _share_read(answers) < (0.1 if weak_source(column.name) else 0.5):
        return None
    keys: dict[str, object] = {"column": column.name, **({"on": "codes"} if reader.on_codes else {})}
    if remark := _unreadable(column, answers, kind):
        keys["otherwise"] = "abstain"
    if weak_source(column.name):
        return Voter(keys, remark)
    gold = _answers(draft.ours["codes" if reader.on_codes else "label"][0], reader)
    if answers == gold:
        return Voter(keys, f"'{column.name}' is a copy of the gold, so it is not used as a labeller.", used=False)
    # Many a column holds small numbers, or yes and no.
    plain = all(is_number(name) or yes_or_no(name) is not None for name in reader.names)
    pairs = [pair for pair in zip(answers, gold, strict=True) if all(map(_is_vote, pair))]
    if plain and trust(column.name) is Trust.NONE and not agree(pairs):
        return Voter(keys, f"'{column.name}' hardly agrees with the gold, so it is not used as a labeller.", used=False)
    return Voter(keys, remark)


def _varies(draft: Draft, column: Column, reader: AnswerReader) -> bool:
    votes = [answer if isinstance(answer, str) else "" for answer in _answers(column, reader)]
    return Column(column.name, votes, column.rows).varies_within(draft.one("document"))


def _find_crowd(draft: Draft, reader: AnswerReader) -> None:
    """Of a table with a row for each worker's answer."""
    likely = [c for c in draft.free if not is_beside_the_point(c.name) and _share_read(_answers(c, reader)) >= 0.5]
    likely = [c for c in likely if _varies(draft, c, reader)] or [c for c in likely if weak_source(c.name) == "a crowd"]
    if len(likely) > 1 and "vote" not in draft.ours:
        raise draft.question(f"the crowd's answers could be in {listed(likely)}. Name one: {flag('vote', likely[0])}.")
    draft.take("vote", likely)
    if not (vote := draft.one("vote")):
        del draft.ours["labeller"]
        return
    draft.votes_file = {ours: draft.ours[ours][0].name for ours in ("document", "labeller", "vote")}
    draft.notes.append(f"'{vote.name}' is read as a crowd's votes, with a row for each.")
    if remark := _unreadable(vote, _answers(vote, reader), "labels"):
        draft.votes_file["otherwise"] = "abstain"
        draft.notes.append(remark)
    for column in (column for column in draft.free if means(column.name, "status") and column.distinct > 1):
        if accepted := next((cell for cell in column.cells if caseless(cell) in _ACCEPTED), None):
            draft.votes_file["where"] = {column.name: accepted}
            draft.ours["status"] = [column]
            draft.notes.append(f"Only the votes whose '{column.name}' is {accepted} are read.")


def find_votes(draft: Draft) -> None:
    of_labels, of_codes = AnswerReader(draft.labels), AnswerReader(draft.codes, on_codes=True)
    if draft.one("labeller") and draft.labels:
        _find_crowd(draft, of_labels)
    else:
        draft.ours.pop("labeller", None)
        draft.ours.pop("vote", None)
    for column in draft.free:
        if is_beside_the_point(column.name) or not column.distinct:
            continue
        voter = _voter(draft, column, of_labels) if draft.labels and not _varies(draft, column, of_labels) else None
        if voter is None and draft.codes:
            voter = _voter(draft, column, of_codes)
        if voter is None and weak_source(column.name) and column.distinct > 1 and not means(column.name, "worker"):
            keys = {"column": column.name, "values": {"ITS ANSWER": (draft.labels or draft.codes)[0]}}
            remark = f"'{column.name}' seems to hold votes that cannot be read as they are. Map them with `values`."
            voter = Voter(keys, remark, used=False)
        if voter:
            draft.voters[column.name] = voter
    if used := [draft.columns[name] for name, voter in draft.voters.items() if voter.used]:
        draft.notes.append(f"The labellers are {listed(used)}.")
    draft.notes += [voter.remark for voter in draft.voters.values() if voter.remark]
