"""The Stress Annotated Dataset: everyday stressors in single sentences (Mauriello et al. 2021)."""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from bench import DataFolder, Document, Download, InputError, Labeller, SampleText, Schema, Segment, Source, read_sheets

from . import codebooks, rmhd

ARCHIVE = Download(
    "https://raw.githubusercontent.com/PervasiveWellbeingTech/Stress-Annotated-Dataset-SAD/"
    "1d6aa672c4eeb82e0bbc6533b75e0694da80ae20/SAD_v1.zip",
    "74595bc41dc3a91de0563f43bf8e945498bfddf53138167b21eb5355444be2fe",
)
SAD = Source("sad", "By Mauriello et al. (2021), under the MIT licence.", (ARCHIVE,))
LABELS = (
    *("Work", "Other", "Health, Fatigue, or Physical Pain", "School", "Family Issues", "Emotional Turmoil"),
    *("Financial Problem", "Social Relationships", "Everyday Decision Making"),
)
_WORKBOOK, _COLUMNS = "SAD_v1.xlsx", ("sID", "sentence", "top_label", "original_label")


class Stressors(rmhd.WithForums):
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
    curve_methods = ("baseline", "relabel")
    finetuned_methods = ("baseline",)

    def read(self, data: DataFolder) -> Iterator[Document]:
        path = data.file(SAD, ARCHIVE)
        try:
            with zipfile.ZipFile(path) as archive:
                workbook = io.BytesIO(archive.read(_WORKBOOK))
        except (zipfile.BadZipFile, KeyError):
            raise InputError(
                f"{path}: not a whole zip file with {_WORKBOOK}. Delete it, and it is downloaded again."
            ) from None
        for row in next(read_sheets(workbook, str(path), _COLUMNS)):
            label, vote = (row.choose(row[column], LABELS, "label") for column in _COLUMNS[2:])
            group = "text " + re.sub(r"[\W_]+", "", row["sentence"].lower())
            yield Document(row.required("sID"), (Segment(row["sentence"]),), label, group, votes={"original": vote})

    def write_sample(self, folder: Path) -> None:
        import openpyxl

        text, book = SampleText(self.name), openpyxl.Workbook()
        book.active.append(_COLUMNS)
        for number in range(153):
            label = LABELS[number % len(LABELS)]
            book.active.append((number, text.topic(number % len(LABELS)), label, text.vote(label, LABELS) or "Other"))
        (folder / SAD.name).mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(folder / SAD.name / ARCHIVE.name, "w") as archive, archive.open(_WORKBOOK, "w") as file:
            book.save(file)
        rmhd.write_sample(folder)
