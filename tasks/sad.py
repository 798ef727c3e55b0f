"""The Stress Annotated Dataset: everyday stressors in single sentences (Mauriello et al. 2021).

The labeller `original` is the writer's own category, or the query that found the sentence. `similar` is zero-shot, from
"stress about" each label. Sentences with the same letters and digits share a fold.
"""

from collections.abc import Iterator

from bench import DataFolder, Document, Download, Labeller, SampleText, Schema, Segment, Source, read_sheets

from . import codebooks
from .open_data import OpenTask, unzipped, workbook, zipped
from .spans import letters

ARCHIVE = Download(
    "https://raw.githubusercontent.com/PervasiveWellbeingTech/Stress-Annotated-Dataset-SAD/"
    "1d6aa672c4eeb82e0bbc6533b75e0694da80ae20/SAD_v1.zip",
    "74595bc41dc3a91de0563f43bf8e945498bfddf53138167b21eb5355444be2fe",
)
SAD = Source("sad", "By Mauriello et al. (2021), under the MIT licence.", (ARCHIVE,))
LABELS = tuple(codebooks.SAD)
_WORKBOOK, _COLUMNS = "SAD_v1.xlsx", ("sID", "sentence", "top_label", "original_label")


class Stressors(OpenTask):
    """Nine kinds of everyday stressor in 6,850 sentences, with a distant and a zero-shot labeller."""

    name = "sad"
    codebook = codebooks.SAD
    citation = "Mauriello et al. 2021, CHI Extended Abstracts"
    schema = Schema(labels=LABELS)
    source = SAD
    size = (6850, 6850)
    labellers = {
        "original": Labeller("original_label"),
        "similar": Labeller(descriptions={label: f"stress about {label.lower()}" for label in LABELS}),
    }
    default_gold = 100

    def read(self, data: DataFolder) -> Iterator[Document]:
        path = data.file(SAD, ARCHIVE)
        for row in next(read_sheets(unzipped(path, _WORKBOOK), str(path), _COLUMNS)):
            label, vote = (row.choose(row[column], LABELS, "label") for column in _COLUMNS[2:])
            group = "text " + letters(row["sentence"])
            yield Document(row.required("sID"), (Segment(row["sentence"]),), label, group, votes={"original": vote})

    def sample(self, text: SampleText) -> Iterator[bytes]:
        labels = enumerate(LABELS * 17)
        rows = [(i, text.topic(i % len(LABELS)), label, text.vote(label, LABELS) or "Other") for i, label in labels]
        yield zipped({_WORKBOOK: workbook({"Sheet": [_COLUMNS, *rows]})})
