"""AnnoMI: demonstrations of motivational interviewing, annotated by experts (Wu et al. 2022, 2023).

Sessions are grouped by video. Seven have ten annotators, and take the strict majority. In `annomi_acts`, the 31 turns
with no such majority have no gold. In `annomi`, the gold breaks the joint rule in 34 sessions.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from bench import DataFolder, Document, Download, Head, Labeller, Row, SampleText, Schema, Segment, Source

from . import codebooks
from .open_data import OpenTask, Table

FULL = Download(
    "https://raw.githubusercontent.com/uccollab/AnnoMI/42936645ec3857a9c84ab296a36a3c34b779ef49/AnnoMI-full.csv",
    "3b60fec5e9d83cbb18ade0e412fb9afaef3b81724748a5d715f844bdd7432c9f",
)

SUBTYPES = {
    "question": ("open", "closed"),
    "reflection": ("simple", "complex"),
    "input": ("information", "advice", "negotiation", "options"),
}
_STEMS = {"question": "question", "reflection": "reflection", "input": "therapist_input"}
_THERAPIST = Head("therapist", ("question", "reflection", "input", "other"), exclusive=True, role="therapist")
_CLIENT = Head("client", ("change", "neutral", "sustain"), exclusive=True, role="client")
_ACTS = {_THERAPIST: "main_therapist_behaviour", _CLIENT: "client_talk_type"}
_COLUMNS = (
    *("transcript_id", "mi_quality", "video_url", "utterance_id", "interlocutor", "utterance_text"),
    *(f"{stem}_{part}" for stem in _STEMS.values() for part in ("exists", "subtype")),
)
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


class _Release(OpenTask):
    citation = "Wu et al. 2023, Future Internet 15(3):110"
    source = Source("annomi", "By Wu et al. (2022), released for research with no licence stated.", (FULL,))
    size = (133, 9699)

    def _gold(self, role: str, annotations: list[Row]) -> frozenset[str] | None:
        raise NotImplementedError

    def read(self, data: DataFolder) -> Iterator[Document]:
        sessions: defaultdict[str, defaultdict[int, list[Row]]] = defaultdict(lambda: defaultdict(list))
        for row in self.rows(data, FULL, [*_COLUMNS, *(_ACTS[head] for head in self.schema.named_heads)]):
            sessions[row.required("transcript_id")][row.integer("utterance_id")].append(row)
        for name, turns in sessions.items():
            segments = []
            for _, rows in sorted(turns.items()):
                role = rows[0].choose(rows[0]["interlocutor"], ("therapist", "client"), "role")
                segments.append(Segment(rows[0]["utterance_text"], role, self._gold(role, rows)))
            first, labels = turns[min(turns)][0], self.schema.labels
            label = first.choose(first["mi_quality"], labels, "label") if labels else None
            yield Document(name, tuple(segments), label, group=first["video_url"])

    def sample(self, text: SampleText) -> Iterator[Table]:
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
                said, reply = text.utterance(subtype and _CUES[subtype]), text.small_talk(1)
                act = _STEMS[parent] if parent else "other"
                talk = _CLIENT.classes[ord(reply[0]) % 3]  # it follows from the opening words, so it can be learnt
                rows.append((*session, 2 * turn, "therapist", said, *cells, act, "n/a"))
                rows.append((*session, 2 * turn + 1, "client", reply, *["n/a"] * len(cells), "n/a", talk))
        yield [(*_COLUMNS, *_ACTS.values()), *rows]


def _majority(votes: Iterable[str], annotators: int) -> frozenset[str]:
    return frozenset(name for name, count in Counter(votes).items() if 2 * count > annotators)


def _codes(row: Row) -> Iterator[str]:
    for parent, stem in _STEMS.items():
        if row.choose(row[f"{stem}_exists"], ("True", "False"), f"value of {stem}_exists") == "True":
            yield parent
            yield row.choose(row[f"{stem}_subtype"], SUBTYPES[parent], "code")


class AnnoMI(_Release):
    """The therapist's behaviour in 133 counselling sessions, each of high or low quality."""

    name = "annomi"
    codebook = codebooks.ANNOMI
    schema = Schema(
        labels=("high", "low"),
        codes=tuple(code for parent, subtypes in SUBTYPES.items() for code in (parent, *subtypes)),
        coded_role="therapist",
        rules={
            "codes": tuple(f"{subtype} -> {parent}" for parent, subtypes in SUBTYPES.items() for subtype in subtypes),
            "joint": ("label.high -> not advice",),
        },
    )
    scores = {
        "reflections_per_question": "reflection / question",
        "open_share": "open / (open + closed)",
        "complex_share": "complex / (simple + complex)",
    }
    labellers = {code: Labeller(pattern=pattern, code=code) for code, pattern in _PATTERNS.items()}
    hides_codes = True

    def _gold(self, role: str, annotations: list[Row]) -> frozenset[str] | None:
        """The codes that a strict majority of the annotators gave."""
        votes = (code for row in annotations for code in _codes(row))
        return _majority(votes, len(annotations)) if role == "therapist" else None


class AnnoMIActs(_Release):
    """The therapist's main behaviour and the client's talk type, on each turn of 133 counselling sessions."""

    name = "annomi_acts"
    codebook = codebooks.ANNOMI_ACTS
    schema = Schema(named_heads=tuple(_ACTS))
    scores = {"reflections_per_question": "reflection / question", "change_share": "change / (change + sustain)"}
    all_gold = True

    def _gold(self, role: str, annotations: list[Row]) -> frozenset[str] | None:
        """The class that a strict majority of the annotators gave, if there is one."""
        head = _THERAPIST if role == "therapist" else _CLIENT
        votes = (row.choose(row[_ACTS[head]].removeprefix("therapist_"), head.classes, "code") for row in annotations)
        return _majority(map(head.full_name, votes), len(annotations)) or None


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
