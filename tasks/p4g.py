"""Persuasion for Good: one crowd worker asks another to give to charity (Wang et al. 2019).

The label is whether the persuadee then donated. Dialogues are grouped by persuadee. The gold breaks the joint rule in
11 dialogues. There are no rules among codes, so `rules_codes` does not run.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from bench import DataFolder, Document, Download, InputError, Labeller, Row, SampleText, Schema, Segment, Source

from . import codebooks
from .open_data import OpenTask, Table, workbook

_FOLDER = "https://raw.githubusercontent.com/ohyj1002/persuasionforgood/3fbc0df7bd2a081413cad6e6092e7c712efc26c4/data/"
CODED = Download(
    _FOLDER + "AnnotatedData/300_dialog.xlsx", "48e292ceb4b5574694e82581eb2a25883ce9ef75817193820dfe3c5621c62767"
)
DIALOGUES = Download(
    _FOLDER + "FullData/full_dialog.csv", "3ecaa3e9f0577170b91c3306d2439c910150cf010b76e7637ef3bab724075a9f"
)
PEOPLE = Download(
    _FOLDER + "FullData/full_info.csv", "93be6f62d41f4925e8be21534c23cd75444e1a5d5384abe13b15eda2b37838b4"
)
P4G = Source("p4g", "By Wang et al. (2019), under the Apache License 2.0.", (CODED, DIALOGUES, PEOPLE))

# Each code, with the wording that stands for it in the sample.
_CUES = {
    "provide-donation-amount": "I can give fifty cents.",
    "agree-donation": "Yes, I will donate.",
    "ask-donation-procedure": "How does the payment work?",
    "negative-reaction-to-donation": "I do not trust charities much.",
    "ask-persuader-donation-intention": "Will you be giving too?",
    "disagree-donation": "No, I will not donate.",
    "confirm-donation": "That is right, I confirm it.",
    "disagree-donation-more": "I cannot add any more.",
}
_TURN = ("B2", "Turn", "B4", "Unit")
_PERSON = ("B2", "B3", "B4", "B6")
_CODE_COLUMNS = ("ee_label_1", "ee_label_2")
# Model-written from the codes' names, in one attempt, before any score was seen. Do not tune them on gold.
_PATTERNS = {
    "provide-donation-amount": r"(?i)\$ ?\d|\d+ ?(cents?|dollars?)|\.\d\d",
    "agree-donation": r"(?i)\bi('ll| will| would like to| can| would love to) (donate|give)",
    "ask-donation-procedure": r"(?i)how (do|can|would) i|how does (it|this) work",
    "negative-reaction-to-donation": r"(?i)don'?t trust|skeptical|can'?t afford|scam|wary",
    "ask-persuader-donation-intention": r"(?i)(are|will|would|do) you (going to |be |also )?(donat|giv)"
    r"|how much (are|will) you",
    "disagree-donation": r"(?i)(not|don'?t) (want|wish|going|like|able) to donate"
    r"|no,? thank|not today|not at this time",
    "confirm-donation": r"(?i)\bconfirm|that'?s (right|correct)|i am sure",
    "disagree-donation-more": r"(?i)all i can|stick with|no more|any more",
}


def _role(row: Row) -> str:
    return ("persuader", "persuadee")[int(row.choose(row["B4"], ("0", "1"), "role in B4"))]


def _dialogues(table: Iterable[Row], coded: bool) -> dict[str, tuple[Segment, ...]]:
    """Merges the rows of each turn: the workbook has one for every sentence."""
    turns: defaultdict[str, defaultdict[tuple[int, str], list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in table:
        turns[row.required("B2")][row.integer("Turn"), _role(row)].append(row)

    def merged(role: str, rows: list[Row]) -> Segment:
        codes = frozenset(row[column].casefold() for row in rows for column in _CODE_COLUMNS).intersection(_CUES)
        return Segment(" ".join(row["Unit"] for row in rows), role, codes if coded and role == "persuadee" else None)

    return {name: tuple(merged(role, rows) for (_, role), rows in merging.items()) for name, merging in turns.items()}


class PersuasionForGood(OpenTask):
    """The persuadee's stance on giving in 300 dialogues; for 717 more, only whether they then gave."""

    name = "p4g"
    codebook = codebooks.P4G
    citation = "Wang et al. 2019, arXiv 1906.06725"
    schema = Schema(
        labels=("donated", "declined"),
        codes=tuple(_CUES),
        coded_role="persuadee",
        rules={"joint": ("label.donated -> not disagree-donation",)},
    )
    source = P4G
    labellers = {code: Labeller(pattern=pattern, code=code) for code, pattern in _PATTERNS.items()}
    size = (1017, 20929)
    wrong_rules = ("label.declined -> not agree-donation",)

    def read(self, data: DataFolder) -> Iterator[Document]:
        dialogues = _dialogues(self.rows(data, DIALOGUES, _TURN), coded=False)
        dialogues |= _dialogues(self.rows(data, CODED, _TURN + _CODE_COLUMNS), coded=True)
        persuadees = {row["B2"]: row for row in self.rows(data, PEOPLE, _PERSON) if _role(row) == "persuadee"}
        if dialogues.keys() != persuadees.keys():
            raise InputError(
                f"{data.folder(P4G)}: {len(dialogues.keys() ^ persuadees.keys())} dialogues are in only one of "
                f"{DIALOGUES.name} and {PEOPLE.name}. One of them is truncated: download both again."
            )
        for name, segments in dialogues.items():
            row = persuadees[name]
            yield Document(name, segments, "donated" if row.real("B6") > 0 else "declined", group=row["B3"])

    def sample(self, text: SampleText) -> Iterable[Table | bytes]:
        turns, people, coded = [], [], []
        for number in range(70):
            name, gave = f"dialogue-{number}", number % 2
            people += [(name, f"asker-{number}", 0, 0.0), (name, f"giver-{number % 65}", 1, 0.5 * gave)]
            possible = [code for code in _CUES if not (gave and code == "disagree-donation")]
            for turn in range(text.random.randint(4, 6)):
                code = text.random.choice([*possible, *[None] * 6, "agree-donation" if gave else "disagree-donation"])
                asked = (name, turn, 0, text.small_talk(1))
                answered = (name, turn, 1, text.utterance(code and _CUES[code]))
                turns += [asked, answered]
                if number < 40:
                    coded += [asked, (*answered, code or "other")]
        return workbook({"Sheet": [_TURN + _CODE_COLUMNS, *coded]}), [_TURN, *turns], [_PERSON, *people]
