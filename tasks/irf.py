"""The two risk factors of the interpersonal theory of suicide, in Reddit posts (Garg et al. 2023).

The release's three files are joined, a repeated post is read once, and posts with the same letters and digits share a
fold. The codes come from spans, as in `epitome`: of 24,588 sentences, 1,847 are `thwarted` and 1,125 are `burdensome`.
Of 3,067 spans, 100 are not found in their post. So the gold breaks the rule that a post with a factor has a sentence
with its code in 79 posts for `thwarted`, and in 25 for `burdensome`.
"""

from collections.abc import Iterator

from bench import DataFolder, Document, Download, SampleText, Schema, Source

from .open_data import OpenTask, Table
from .spans import coded_sentences, letters

_FOLDER = "https://raw.githubusercontent.com/drmuskangarg/Irf/1e46a3d955cfd1e457d2869f1b6c2954aaaf7971/"
IRF = Source(
    "irf",
    "By Garg et al. (2023), who state no licence.",
    (
        Download(f"{_FOLDER}train_data.csv", "a6a55fd43ee775aaff3998436fec50a99727c7aedc88d00d2988bede9ae75830"),
        Download(f"{_FOLDER}val_data.csv", "f75f1d2c153c883cdf37560cc1c04323deee93f74e48910c37738d45415e268e"),
        Download(f"{_FOLDER}test_data.csv", "6038ad53c81543446ba63654191a7868ceee8ef5fe0588311175dffbef0abf4b"),
    ),
)
_FACTORS = {"thwarted": "belong", "burdensome": "burden"}
"""Code → the column that says whether a post has it. The span is in that column's `_exp`."""
_COLUMNS = ("text", "belong", "belong_exp", "burden", "burden_exp")


def _ascii_letters(text: str) -> str:
    """The release garbles its apostrophes into accented letters, which the spans do not always have."""
    return letters(text.encode("ascii", "ignore").decode())


class InterpersonalRisk(OpenTask):
    """The sentences that show thwarted belonging or perceived burdensomeness in 3,519 posts, each with its factors."""

    name = "irf"
    citation = "Garg et al. 2023, arXiv 2305.18727"
    schema = Schema(
        labels=("neither", "belonging", "burden", "both"),
        codes=tuple(_FACTORS),
        rules={
            "joint": (
                "label.neither or label.burden -> not thwarted",
                "label.neither or label.belonging -> not burdensome",
                "label.belonging or label.both -> any(thwarted)",
                "label.burden or label.both -> any(burdensome)",
            )
        },
    )
    codebook = {
        "neither": "The post shows neither risk factor.",
        "belonging": "The writer feels alone or cut off from others, and does not feel a burden.",
        "burden": "The writer feels a burden to others, and does not feel cut off from them.",
        "both": "The writer feels both cut off from others and a burden to them.",
        "thwarted": "The writer feels lonely, rejected or without anyone who cares.",
        "burdensome": "The writer feels worthless, or that others would be better off without them.",
    }
    source = IRF
    size = (3519, 24588)
    single_sentences = True
    default_gold = 100

    def read(self, data: DataFolder) -> Iterator[Document]:
        groups, seen = dict[str, str](), set()
        for download in IRF.downloads:
            for number, row in enumerate(self.rows(data, download, _COLUMNS)):
                if row["text"] in seen:
                    continue
                seen.add(row["text"])
                name = f"{download.name.partition('_')[0]}-{number}"
                has = {code: row.choose(row[column], ("0", "1"), column) == "1" for code, column in _FACTORS.items()}
                spans = {code: [row[f"{column}_exp"]] for code, column in _FACTORS.items() if has[code]}
                segments = coded_sentences(row["text"], spans, _ascii_letters)
                label = self.schema.labels[has["thwarted"] + 2 * has["burdensome"]]
                yield Document(name, segments, label, group=groups.setdefault(letters(row["text"]), name))

    def sample(self, text: SampleText) -> Iterator[Table]:
        cues = "I feel very lonely.", "I am only trouble for my family."
        for size in (120, 30, 30):
            rows = []
            for number in range(size):
                spans = [text.utterance(cue) if number % 6 % 4 >> i & 1 else "" for i, cue in enumerate(cues)]
                post = [*spans, *(text.small_talk(1) for _ in range(text.random.randint(1, 3)))]
                text.random.shuffle(post)
                marks = [cue if cue in span else span for cue, span in zip(cues, spans, strict=True)]
                rows.append((" ".join(post).strip(), *(cell for mark in marks for cell in (int(bool(mark)), mark))))
            yield [_COLUMNS, *rows]
