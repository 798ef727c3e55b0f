"""AnnoMI's two targets on which others publish: one behaviour for each turn of the therapist, and one of the client."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from bench import DataFolder, Document, Head, Row, SampleText, Schema, Segment, write_table

from . import annomi, codebooks, rmhd

_THERAPIST = Head("therapist", ("question", "reflection", "input", "other"), exclusive=True, role="therapist")
_CLIENT = Head("client", ("change", "neutral", "sustain"), exclusive=True, role="client")
_COLUMNS = {"therapist": "main_therapist_behaviour", "client": "client_talk_type"}
_CUES = {
    "question": "What would you like to be different?",
    "reflection": "So you felt tired.",
    "therapist_input": "You should walk every day.",
    "other": "Thank you for coming.",
    "change": "I want to stop.",
    "neutral": "That was on Monday.",
    "sustain": "I like it as it is.",
}


def _utterance(annotations: list[Row]) -> Segment:
    """Has the class that a strict majority of the annotators gave, if there is one."""
    first = annotations[0]
    role = first.choose(first["interlocutor"], list(_COLUMNS), "role")
    head = _THERAPIST if role == "therapist" else _CLIENT
    given = (row.choose(row[_COLUMNS[role]].removeprefix("therapist_"), head.classes, "code") for row in annotations)
    name, count = Counter(given).most_common(1)[0]
    gold = frozenset([head.full_name(name)]) if 2 * count > len(annotations) else None
    return Segment(first["utterance_text"], role, gold)


class AnnoMIActs(rmhd.WithForums):
    """The therapist's main behaviour and the client's talk type, on each turn of 133 counselling sessions."""

    name = "annomi_acts"
    codebook = codebooks.ANNOMI_ACTS
    citation = annomi.AnnoMI.citation
    schema = Schema(named_heads=(_THERAPIST, _CLIENT))
    source = annomi.ANNOMI
    size = annomi.AnnoMI.size

    def read(self, data: DataFolder) -> Iterator[Document]:
        for name, turns in annomi.sessions(data, (*annomi.TURN_COLUMNS, *_COLUMNS.values())):
            yield Document(name, tuple(map(_utterance, turns)), group=turns[0][0]["video_url"])

    def write_sample(self, folder: Path) -> None:
        text, rows = SampleText(self.name), []
        for number in range(30):
            for turn in range(text.random.randint(8, 14)):
                role = list(_COLUMNS)[turn % 2]
                act = text.random.choice(list(_CUES)[4:] if turn % 2 else list(_CUES)[:4])
                cells = [act if role == other else "n/a" for other in _COLUMNS]
                rows.append((number, "high", f"video-{number}", turn, role, text.utterance(_CUES[act]), *cells))
        write_table(folder / annomi.ANNOMI.name / annomi.FULL.name, (*annomi.TURN_COLUMNS, *_COLUMNS.values()), rows)
        rmhd.write_sample(folder)
