"""Emotional reactions in replies to people who seek support on Reddit (Sharma et al. 2020).

Replies are grouped by the post that they answer, and a repeated reply is read once. A sentence has `reaction` where a
marked span covers half of it, or it holds half of a span. Of 1,209 spans, 11 are not found in their reply. The rules
hold by the annotation's design, but the gold breaks them in 10 replies.
"""

from collections.abc import Iterator

from bench import DataFolder, Document, Download, SampleText, Schema, Source

from . import codebooks
from .open_data import OpenTask, Table
from .spans import coded_sentences

REACTIONS = Download(
    "https://raw.githubusercontent.com/behavioral-data/Empathy-Mental-Health/"
    "0e11f98901527550885dbf253bd2af92dbcec43b/dataset/emotional-reactions-reddit.csv",
    "225b28ffdc257f8a997d557eb937e78b68235e6203c87c7e2203d00fef8545cc",
)
EPITOME = Source(
    "epitome",
    "By Sharma et al. (2020). Their repository has two licences, one of them non-commercial; neither names the data.",
    (REACTIONS,),
)
_COLUMNS = ("sp_id", "rp_id", "response_post", "level", "rationales")


class Epitome(OpenTask):
    """The sentences that show an emotional reaction in 3,023 replies, each with its level of reaction."""

    name = "epitome"
    codebook = codebooks.EPITOME
    citation = "Sharma et al. 2020, arXiv 2009.08441"
    schema = Schema(
        labels=("absent", "weak", "strong"),
        codes=("reaction",),
        rules={"joint": ("label.absent -> not reaction", "not label.absent -> any(reaction)")},
        ordered=True,
    )
    source = EPITOME
    size = (3023, 11162)
    single_sentences = True
    default_gold = 100

    def read(self, data: DataFolder) -> Iterator[Document]:
        seen = set()
        for row in self.rows(data, REACTIONS, _COLUMNS):
            name = f"{row.required('sp_id')}/{row.required('rp_id')}"
            if name in seen:
                continue
            seen.add(name)
            segments = coded_sentences(row["response_post"], {"reaction": row["rationales"].split("|")})
            label = self.schema.labels[int(row.choose(row["level"], ("0", "1", "2"), "level"))]
            yield Document(name, segments, label, group=row["sp_id"])

    def sample(self, text: SampleText) -> Iterator[Table]:
        cues = ("", "I hope that you feel better soon.", "I feel so sad for you, and I am here to listen.")
        rows = []
        for number, level in enumerate((0, 1, 0, 0, 2, 1) * 30):
            sentences = [text.small_talk(1) for _ in range(text.random.randint(1, 3))]
            span = text.utterance(cues[level]) if level else ""
            sentences.insert(text.random.randint(0, len(sentences)), span)
            marks = cues[level] if cues[level] in span else span
            rows.append((f"post{min(number, 177)}", f"reply{number}", " ".join(sentences), level, f"{marks}|"))
        yield [_COLUMNS, *rows]
