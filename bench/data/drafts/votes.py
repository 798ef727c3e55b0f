"""Finds the columns of votes, by reading each as a run would."""

from bench.data.documents import Vote
from bench.data.drafts.columns import Column, is_number
from bench.data.drafts.draft import Draft, flag, listed, toml
from bench.data.tables.answer_reader import AnswerReader, NoAnswer, yes_or_no
from bench.data.tables.dialects import caseless
from bench.display.console import plural


def _answers(column: Column, reader: AnswerReader) -> list[Vote | NoAnswer]:
    read = {cell: reader.read(cell) for cell in set(column.cells)}
    return [read[cell] for cell in column.cells]


def _reads_as(column: Column, reader: AnswerReader) -> bool:
    """Whether enough of its answers are allowed ones, other than "no code". Fewer do under a model's name."""
    answers, least = _answers(column, reader), 0.1 if column.mentions("model", "crowd") else 0.5
    votes = [answer for answer in answers if not isinstance(answer, NoAnswer)]
    return any(votes) and len(votes) >= least * (len(votes) + answers.count(NoAnswer.UNREADABLE))


def _otherwise(draft: Draft, column: Column, reader: AnswerReader) -> dict[str, str]:
    """The key by which its unreadable answers abstain, if it has any. They are counted in a note."""
    pairs = zip(column.rows, _answers(column, reader), strict=True)
    if rows := [row for row, answer in pairs if answer is NoAnswer.UNREADABLE]:
        draft.notes.append(
            f"'{column.name}' has {plural(len(rows), 'answer')} outside the {'codes' if reader.any_of else 'labels'} "
            f"(first: row {rows[0]}), read as abstaining. To count such an answer, map it with `values`."
        )
    return {"otherwise": "abstain"} if rows else {}


def _find_crowd(draft: Draft, reader: AnswerReader) -> None:
    """Of a table with a row for each worker's answer."""
    readable = [column for column in draft.free if not column.mentions("no answer") and _reads_as(column, reader)]
    likely = [c for c in readable if c.varies_within(draft.one("document")) or c.mentions("crowd")]
    if len(likely) > 1 and "vote" not in draft.ours:
        raise draft.question(f"the crowd's answers could be in {listed(likely)}. Name one: {flag('vote', likely[0])}.")
    draft.take("vote", likely)
    if vote := draft.one("vote"):
        draft.notes.append(f"'{vote.name}' is read as a crowd's votes, with a row for each.")
        keys: dict[str, object] = {"file": draft.file}
        keys |= {ours: draft.ours[ours] for ours in ("document", "labeller", "vote")}
        approved = {
            c.name: x for c in draft.named("status") for x in c.cells if caseless(x) in ("approved", "accepted")
        }
        keys |= _otherwise(draft, vote, reader) | ({"where": approved} if approved else {})
        draft.ours["status"] = [draft.columns[name] for name in approved]
        draft.keys.append(f"votes_file = {toml(keys)}  # CONFIRM: a row for each worker's answer")


def _doubt(draft: Draft, column: Column, reader: AnswerReader) -> str | None:
    """Why a column that may hold votes is not used."""
    if column.mentions("model", "crowd"):
        return None
    gold = (one for ours in ("label", "codes", "heads") for one in draft.ours.get(ours, ()))
    if any(_answers(one, reader) == _answers(column, reader) for one in gold):
        return "it is a copy of the gold"
    is_plain = all(is_number(name) or yes_or_no(name) is not None for name in reader.names)
    return "many a column holds such values" if is_plain and not column.mentions("label", "expert") else None


def find_votes(draft: Draft) -> None:
    of_labels, of_codes = AnswerReader(draft.labels), AnswerReader(draft.codes, any_of=True)
    if draft.one("labeller") and draft.one("document"):
        _find_crowd(draft, of_labels)
    heading = ["", "[labellers]  # CONFIRM: these hold weak labels, and none is a copy of the gold"]
    for column in (column for column in draft.free if not column.mentions("no answer")):
        readers = [of_codes] if column.varies_within(draft.one("document")) else [of_labels, of_codes]
        reader = next((reader for reader in readers if _reads_as(column, reader)), None)
        if reader or column.mentions("model", "crowd"):
            keys = {"column": column.name, **({"on": "codes"} if reader is of_codes else {})}
            doubt = _doubt(draft, column, reader) if reader else "its answers need `values` or a dotted name"
            draft.notes.append(f"'{column.name}' is " + (f"not used, since {doubt}." if doubt else "a labeller."))
            keys |= _otherwise(draft, column, reader) if reader else {}
            draft.tables += [] if "labellers" in draft.ours else heading
            draft.tables.append(f"{'# ' if doubt else ''}{toml(column)} = {toml(keys)}")
            draft.ours.setdefault("labellers", []).append(column)
