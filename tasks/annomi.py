"""AnnoMI: demonstrations of motivational interviewing, annotated by experts (Wu et al. 2022, 2023)."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench import (
    DataFolder,
    Document,
    Download,
    Labeller,
    Row,
    SampleText,
    Schema,
    Segment,
    Source,
    read_table,
    write_table,
)

from . import codebooks, rmhd

FULL = Download(
    "https://raw.githubusercontent.com/uccollab/AnnoMI/42936645ec3857a9c84ab296a36a3c34b779ef49/AnnoMI-full.csv",
    "3b60fec5e9d83cbb18ade0e412fb9afaef3b81724748a5d715f844bdd7432c9f",
)
ANNOMI = Source("annomi", "By Wu et al. (2022), released for research with no licence stated.", (FULL,))

SUBTYPES = {
    "question": ("open", "closed"),
    "reflection": ("simple", "complex"),
    "input": ("information", "advice", "negotiation", "options"),
}
_STEMS = {"question": "question", "reflection": "reflection", "input": "therapist_input"}
TURN_COLUMNS = ("transcript_id", "mi_quality", "video_url", "utterance_id", "interlocutor", "utterance_text")
_COLUMNS = (*TURN_COLUMNS, *(f"{stem}_{part}" for stem in _STEMS.values() for part in ("exists", "subtype")))
# Model-written from the codes' names, in one attempt, before any score was seen. Do not tune them on gold.
_PATTERNS = {
    "question": r"\?",
    "open": r"(?i)\b(what|how|why|tell me)\b[^.?!]*\?|\btell me\b",
    "closed": r"(?i)(^|[.?!,] )(do|did|does|are|is|have|has|would|could|can|will) "
    r"(you|that|it|there)\b[^.!]*\?",
    "reflection": r"(?i)sounds like|seems like|i hear|you feel|you're feeling|^so,? you",
    "simple": r"(?i)you said|you mentioned|^so,? you",
    "complex": r"(?i)sounds like|seems like|on (the )?one hand|part of you",
    "input": r"(?i)you should|recommend|suggest|research|studies|we know|you could|option",
    "information": r"(?i)research|studies|we know|risk|can cause|is called",
    "advice": r"(?i)you should|you need to|you have to|recommend|suggest|advise",
    "negotiation": r"(?i)\b(goal|plan|next time|follow.?up|appointment)\b",
    "options": r"(?i)\boptions?\b|you could|another (way|thing)",
}


def sessions(data: DataFolder, columns: Sequence[str]) -> Iterator[tuple[str, list[list[Row]]]]:
    """Each session's id, and for each of its turns in order every annotator's row."""
    turns: defaultdict[str, defaultdict[int, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in read_table(data.file(ANNOMI, FULL), columns):
        turns[row.required("transcript_id")][row.integer("utterance_id")].append(row)
    return ((name, [rows[position] for position in sorted(rows)]) for name, rows in turns.items())


def _codes(row: Row) -> Iterator[str]:
    for parent, stem in _STEMS.items():
        if row.choose(row[f"{stem}_exists"], ("True", "False"), f"value of {stem}_exists") == "True":
            yield parent
            yield row.choose(row[f"{stem}_subtype"], SUBTYPES[parent], "code")


def _utterance(annotations: list[Row]) -> Segment:
    """Keeps the codes that a strict majority of the annotators gave."""
    first = annotations[0]
    role = first.choose(first["interlocutor"], ("therapist", "client"), "role")
    if role == "client":
        return Segment(first["utterance_text"], role)
    votes = Counter(code for row in annotations for code in _codes(row))
    return Segment(first["utterance_text"], role, frozenset(c for c, n in votes.items() if 2 * n > len(annotations)))


class AnnoMI(rmhd.WithForums):
    """The therapist's behaviour in 133 counselling sessions, each of high or low quality."""

    name = "annomi"
    codebook = codebooks.ANNOMI
    citation = "Wu et al. 2023, Future Internet 15(3):110"
    schema = Schema(
        labels=("high", "low"),
        codes=tuple(code for parent, subtypes in SUBTYPES.items() for code in (parent, *subtypes)),
        coded_role="therapist",
        rules={
            "codes": tuple(f"{subtype} -> {parent}" for parent, subtypes in SUBTYPES.items() for subtype in subtypes),
            "joint": ("label.high -> not advice",),
        },
    )
    source = ANNOMI
    labellers = {code: Labeller(pattern=pattern, code=code) for code, pattern in _PATTERNS.items()}
    size = (133, 9699)
    hides_codes = True
    off_leaderboard = ("vote", "vote+then_gold", "relabel")

    def read(self, data: DataFolder) -> Iterator[Document]:
        for name, turns in sessions(data, _COLUMNS):
            first = turns[0][0]
            label = first.choose(first["mi_quality"], self.schema.labels, "label")
            yield Document(name, tuple(map(_utterance, turns)), label, group=first["video_url"])

    def write_sample(self, folder: Path) -> None:
        text = SampleText(self.name)
        rows = []
        for number in range(40):
            quality = "low" if number % 4 == 0 else "high"
            for turn in range(text.random.randint(4, 8)):
                session = (number, quality, f"video-{min(number, 37)}")
                parent = text.random.choice([*SUBTYPES, *SUBTYPES, None])
                subtype = text.random.choice(SUBTYPES[parent]) if parent else None
                if quality == "low" and text.random.random() < 0.4:
                    parent, subtype = "input", "advice"
                cells = [cell for stem in _STEMS for cell in ((True, subtype) if stem == parent else (False, "n/a"))]
                rows.append((*session, 2 * turn, "therapist", text.utterance(subtype and _CUES[subtype]), *cells))
                rows.append((*session, 2 * turn + 1, "client", text.small_talk(1), *["n/a"] * len(cells)))
        write_table(folder / ANNOMI.name / FULL.name, _COLUMNS, rows)
        rmhd.write_sample(folder)


_CUES = {
    "open": "What would you like to be different?",
    "closed": "Did you try it this week?",
    "simple": "So you felt tired.",
    "complex": "It sounds as if part of you wants a change.",
    "information": "Most people find that sleep helps.",
    "advice": "You should walk every day.",
    "negotiation": "Shall we agree on a small goal?",
    "options": "You could join a group, or keep a diary.",
}
