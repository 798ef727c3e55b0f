"""Classification folders in the format of WRENCH (Zhang et al. 2021, arXiv 2109.11377).

Where rows have `entity1` and `entity2`, as in `semeval`, these are put before the text.
"""

import hashlib
import json
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from bench.data.documents import Document, Part, Segment
from bench.data.labellers import Labeller
from bench.data.samples.text import SampleText
from bench.data.schema import Schema
from bench.data.sources import DataFolder
from bench.data.task import Task
from bench.exceptions import InputError
from bench.storage import write_text

_FILES: Mapping[Part, str] = {"train": "train.json", "validation": "valid.json", "test": "test.json"}


def _load(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Is this a WRENCH folder?") from None
    except ValueError:
        content = None
    if not (isinstance(content, dict) and content):
        raise InputError(f"{path}: not a whole JSON object with entries. Copy or download it again.")
    return content


class WrenchTask(Task):
    """A task in WRENCH's format. A subclass gives `schema`, `labellers = WrenchTask.numbered(n)`, and `file`."""

    precise_labellers = True

    @staticmethod
    def numbered(count: int) -> dict[str, Labeller]:
        return {f"lf{i}": Labeller(column=f"lf{i}") for i in range(count)}

    def file(self, name: str, data: DataFolder) -> Path:
        raise NotImplementedError

    def _label(self, value: object) -> str | None:
        if value is None or value == -1:
            return None
        if value not in range(len(self.schema.labels)):
            raise IndexError
        return self.schema.labels[int(float(str(value)))]

    def _documents(self, path: Path, part: Part) -> Iterator[Document]:
        for place, row in enumerate(_load(path).values()):
            try:
                data = row["data"]
                entities = f"{data['entity1']}, {data['entity2']}: " if "entity1" in data else ""
                votes = zip(self.labellers, map(self._label, row["weak_labels"]), strict=True)
                yield Document(
                    f"{part}/{place}",
                    (Segment(entities + data["text"]),),
                    self._label(row.get("label")),
                    split=part,
                    votes={name: vote for name, vote in votes if vote is not None},
                    tie_break=int(hashlib.sha1(str(place).encode()).hexdigest(), 16),
                )
            except IndexError:
                raise InputError(f"{path}, entry {place + 1}: a label or vote is not -1 or in label.json.") from None
            except (KeyError, TypeError, ValueError):
                raise InputError(
                    f"{path}, entry {place + 1}: it needs data.text, and {len(self.labellers)} weak_labels, as the "
                    "first entry of train.json has."
                ) from None

    def read(self, data: DataFolder) -> Iterable[Document]:
        return [document for part, name in _FILES.items() for document in self._documents(self.file(name, data), part)]

    def write_folder(self, folder: Path) -> None:
        """A synthetic one."""
        text, labels = SampleText(self.name), self.schema.labels
        places, count = {label: i for i, label in enumerate((None, *labels), -1)}, len(self.labellers)
        write_text(folder / "label.json", json.dumps(dict(enumerate(labels))))
        for name, size in zip(_FILES.values(), (170, 36, 36), strict=True):
            rows = {}
            for number in range(size):
                label = number % len(labels)
                asked = {*range(number % 4, count, max(4, count // 4)), number % (count or 1)}
                votes = [places[text.vote(labels[label], labels)] if i in asked else -1 for i in range(count)]
                rows[number] = {"label": label, "data": {"text": text.topic(label)}, "weak_labels": votes}
            write_text(folder / name, json.dumps(rows))


class WrenchFolder(WrenchTask):
    """A user's own folder in WRENCH's format."""

    confirmed = ("copied_documents",)  # WRENCH's published splits have copies, and no task file to say so

    def __init__(self, folder: Path, taken: Collection[str], metric: str = "") -> None:
        """`metric` may also be `accuracy` or, with two labels, `f1`: that of the second, as in WRENCH."""
        self._folder, names = folder, _load(folder / "label.json")
        self.name = re.sub(r"[^\w .-]|^\W", "_", folder.resolve().name)[:56]
        if self.name in taken:
            self.name += "_folder"
        if names.keys() != set(map(str, range(len(names)))):
            raise InputError(f"{folder / 'label.json'}: its keys must be 0, 1 and so on, each with a label's name.")
        labels = tuple(str(names[str(i)]) for i in range(len(names)))
        spellings = {"": "micro_f1", "accuracy": "micro_f1", **({"f1": f"f1/{labels[1]}"} if len(labels) == 2 else {})}
        self.schema = Schema(labels=labels, metric=spellings.get(metric, metric))
        other = shlex.quote(f"{folder}:{'f1' if len(labels) == 2 else 'macro_f1'}")
        by_default = f"accuracy (micro_f1). WRENCH scores some sets by F1: for that, give --task {other}"
        self.scoring = f"{self.name} is scored by {self.schema.metric if metric else by_default}."
        first = next(iter(_load(folder / _FILES["train"]).values()))
        votes = first.get("weak_labels") if isinstance(first, dict) else None
        self.labellers = self.numbered(len(votes) if isinstance(votes, list) else 0)

    def file(self, name: str, data: DataFolder) -> Path:
        return (data.places[0] if data.sample else self._folder) / name

    def write_sample(self, folder: Path) -> None:
        self.write_folder(folder)
