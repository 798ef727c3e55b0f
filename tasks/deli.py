"""DeliData: groups that deliberate on a card puzzle (Karadzhov, Stafford and Vlachos 2023), with three LLMs' codes.

These are its first 5,000 utterances. The votes are from Videepvv/LLM-Dialogue-Annotation-AIED: `gpt` (gpt-4o-mini) on
all, `qwen` (qwen-32b) on the first 3,000, and `gemini` (gemini-2.0-flash) on the first 2,350. Chats have no label, and
the gold never breaks the rules.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

from bench import DataFolder, Document, Download, Labeller, Row, SampleText, Schema, Segment, Source

from . import codebooks
from .open_data import OpenTask

_FOLDER = (
    "https://raw.githubusercontent.com/Videepvv/LLM-Dialogue-Annotation-AIED/"
    "3cfeca7c8ccf99869ef40e76f38619d3435938f6/results/DELI/"
)
FILES = {
    "gpt": Download(
        _FOLDER + "deli_gpt-4o-mini.json", "b00d5ec482ba7bbb83499facc779b6a56e8e228c248d64182f1769bfa597b8c1"
    ),
    "qwen": Download(
        _FOLDER + "deli_qwen-32b.json", "38ccf85bb2fa5098b48ecbb9bccd2e10cb13f7d549c232aca2e35d98b722b0c0"
    ),
    "gemini": Download(
        _FOLDER + "deli_gemini-2.0-flash.json", "098c6734ec169b0708ee66bcfa01bcb4fd952bdf86ebe61998cf0f1cef976b69"
    ),
}
DELI = Source(
    "deli",
    "Coded by the annotators of Karadzhov et al. (2023), whose terms we could not confirm. The LLMs' codes are from "
    "Videepvv/LLM-Dialogue-Annotation-AIED, under the MIT licence.",
    tuple(FILES.values()),
)
_TYPES = {"0": "probing", "1": "deliberation"}
_TARGETS = {"1": "solution", "2": "reasoning", "3": "moderation", "4": "agree", "5": "disagree"}
_COLUMNS = ("idx", "group_id", "utterance", "gt_type", "gt_target", "pred_type", "pred_target")
_CUES = {
    (0, 1): "Which cards did you pick?",
    (0, 2): "Why would that card matter?",
    (0, 3): "Is everyone ready to answer?",
    (1, 1): "I chose the vowel and the seven.",
    (1, 2): "That one could break the rule.",
    (1, 4): "Yes, that sounds right.",
    (1, 5): "No, I do not think so.",
    (-1, 0): "",
}


def _codes(row: Row, side: str) -> frozenset[str]:
    kind = row.choose(row[f"{side}_type"], ("-1", *_TYPES), f"{side}_type")
    target = row.choose(row[f"{side}_target"], ("0", *_TARGETS), f"{side}_target")
    return frozenset(filter(None, (_TYPES.get(kind), _TARGETS.get(target))))


class Deli(OpenTask):
    """Seven codes on 5,000 utterances of 183 group chats, with three LLMs' votes."""

    name = "deli"
    codebook = codebooks.DELI
    citation = "Karadzhov, Stafford and Vlachos 2023, Proceedings of the ACM on Human-Computer Interaction 7(CSCW2)"
    schema = Schema(
        codes=(*_TYPES.values(), *_TARGETS.values()),
        rules={
            "codes": (
                "not (probing and deliberation)",
                f"probing or deliberation <-> {' or '.join(_TARGETS.values())}",
                *(f"{one} -> not {other}" for one, other in combinations(_TARGETS.values(), 2)),
                "moderation -> probing",
                "agree or disagree -> deliberation",
            )
        },
    )
    source = DELI
    size = (183, 5000)
    labellers = {name: Labeller(column=name) for name in FILES}
    default_gold = 8

    def read(self, data: DataFolder) -> Iterator[Document]:
        """The first file has every utterance, and the others stop early."""
        files = {
            name: {row.integer("idx"): row for row in self.rows(data, download, _COLUMNS)}
            for name, download in FILES.items()
        }
        chats: defaultdict[str, list[Segment]] = defaultdict(list)
        for number, row in sorted(files["gpt"].items()):
            others = {name: rows[number] for name, rows in files.items() if number in rows}
            if any(other["utterance"] != row["utterance"] for other in others.values()):
                raise row.error("the three files differ in this utterance. Download them again.")
            votes = {name: _codes(other, "pred") for name, other in others.items()}
            chats[row.required("group_id")].append(Segment(row["utterance"], codes=_codes(row, "gt"), votes=votes))
        return (Document(name, tuple(segments)) for name, segments in chats.items())

    def sample(self, text: SampleText) -> Iterator[bytes]:
        kinds = list(_CUES)
        turns = [(f"chat-{chat}", text.random.choice(kinds)) for chat in range(40) for _ in range(4 + chat % 4)]
        rows = [(i, chat, text.utterance(_CUES[kind]), *kind) for i, (chat, kind) in enumerate(turns)]
        for share in (1, 0.6, 0.45):
            guessed = [(*row, *(row[3:] if text.random.random() < 0.75 else text.random.choice(kinds))) for row in rows]
            entries = [dict(zip(_COLUMNS, row, strict=True)) for row in guessed]
            yield json.dumps(entries[: int(share * len(entries))]).encode()
