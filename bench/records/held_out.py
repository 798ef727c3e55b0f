"""A saved model's held-out predictions: its test units' probabilities, decisions and gold, with no text or id.

Format 2 has only the documents' `positions`, `scores` and `gold`. Format 4 adds what a cohort is checked against: marks
of the documents that were `seen` in training, and `role_weights`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from bench.data.corpus import Corpus
from bench.data.documents import Document
from bench.data.heads import Head
from bench.data.schema import Schema
from bench.data.seen import marks_of, recognised
from bench.data.speakers import role_weights, swapped
from bench.records.predictions import Decided
from bench.records.record import Record
from bench.scoring.classes import ClassScores, class_scores
from bench.scoring.decisions import HeldOut
from bench.scoring.predictions import chances_of, decisions_of
from bench.scoring.questions import Question
from bench.scoring.random_gold import Coded
from bench.scoring.reliability import calibration_error

HELD_OUT = "held_out.safetensors"
Tables = Mapping[str, NDArray[Any]]


def _document_tables(schema: Schema, head: Head, documents: Sequence[Document], test: Decided) -> NDArray[Any]:
    """[3, documents, classes]: the highest score, decision and gold of each one's units. NaN where any is unknown."""
    size, ends = len(head.classes), np.cumsum(head.sizes(documents))[:-1]
    scores = chances_of(schema, head, documents, test.probabilities)[:, :size]
    decided = decisions_of(schema, head, documents, test.predictions)[:, :size]
    parts = np.split(np.array([scores, decided, head.gold_table(documents)]), ends, 1)
    return np.stack([part.max(1) if part.size else np.full((3, size), np.nan) for part in parts], 1)


def held_out_tables(corpus: Corpus, test: Decided, record: Record, learns_votes: bool) -> Tables:
    """The tables of a run's test documents and annotated segments. `positions` tell which several seeds share."""
    schema, documents = corpus.task.schema, [corpus.documents[position] for position in test.positions]
    tested = set(test.positions)
    others = [document for position, document in enumerate(corpus.documents) if position not in tested]
    only_votes = record.reads_test_votes and not record.encoder.revision  # such a model learns no text by heart
    taught = [] if only_votes else [d for d in others if learns_votes or d.has_gold]
    tables = {
        "seen": marks_of(taught),
        "role_weights": role_weights(others, schema),
        "positions": np.array(test.positions),
        "groups": np.array([corpus.places[document.id][1] for document in documents]),
        "words": np.array([document.words for document in documents]),
    }
    of_documents = np.concatenate([_document_tables(schema, head, documents, test) for head in schema.heads], 2)
    tables |= zip(("scores", "decided", "gold"), of_documents.astype(np.float32), strict=True)
    if schema.segment_heads:
        gold, classes = schema.segment_targets(documents), ~schema.blank
        of_segments: Tables = {
            "documents": np.repeat(np.arange(len(documents)), [len(one.codes) for one in test.predictions]),
            "scores": np.concatenate([one.codes[:, classes] for one in test.probabilities], dtype=np.float32),
            "decided": np.concatenate([one.codes[:, classes] for one in test.predictions]),
            "gold": np.where(gold.asked, gold.values, np.nan)[:, classes].astype(np.float16),
        }
        tables |= {f"segment_{name}": table[gold.known] for name, table in of_segments.items()}
    return tables


def write_held_out(folder: Path, tables: Tables) -> None:
    save_file({name: np.ascontiguousarray(table) for name, table in tables.items()}, folder / HELD_OUT)


@dataclass(frozen=True)
class Tested:
    """The held-out predictions of one or more seeds."""

    each: Sequence[Tables]

    @classmethod
    def read(cls, folders: Sequence[Path]) -> "Tested":
        return cls([load_file(folder / HELD_OUT) for folder in folders])

    @property
    def complete(self) -> bool:
        return all("groups" in tables for tables in self.each)

    def joined(self, name: str) -> NDArray[Any]:
        return np.concatenate([tables[name] for tables in self.each])

    def seen(self, documents: Sequence[Document]) -> NDArray[np.bool_]:
        """Which of a cohort's documents some seed has learnt from."""
        if all("seen" in tables for tables in self.each):
            return recognised(documents, self.joined("seen"))
        # Without marks, the task's own table shows by its documents' lengths, row for row.
        lengths, positions = np.array([document.words for document in documents]), self.joined("positions")
        comparable = self.complete and positions.max() < len(lengths) and np.ptp(lengths[positions]) > 0
        return np.full(len(lengths), comparable and np.array_equal(lengths[positions], self.joined("words")))

    def swapped(self, documents: Sequence[Document], schema: Schema) -> list[int]:
        """The positions of a cohort's documents whose speakers seem swapped."""
        weights = [tables["role_weights"] for tables in self.each if "role_weights" in tables]
        return swapped(documents, schema, np.mean(weights, 0)) if weights else []

    def _column(self, name: str, question: Question) -> NDArray[Any]:
        table = self.joined(f"segment_{name}" if question.of_segments else name)
        return question.of(table[:, question.start :]).astype(np.float64)

    @property
    def _sizes(self) -> list[int]:
        return [len(tables["positions"]) for tables in self.each]

    def _units(self, question: Question) -> Coded:
        """The units with gold. Their documents are numbered by their rows in the seeds' joined tables."""
        gold, rows = self._column("gold", question), np.arange(sum(self._sizes))
        if question.of_segments:
            starts = zip(np.cumsum([0, *self._sizes]), self.each, strict=False)
            rows = np.concatenate([start + tables["segment_documents"] for start, tables in starts])
        return Coded(*(values[~np.isnan(gold)] for values in (gold, self._column("scores", question), rows)))

    def coded(self, question: Question) -> Coded:
        """The units with gold, by the positions of their documents in the task."""
        gold, scores, rows = self._units(question)
        return Coded(gold, scores, self.joined("positions")[rows])

    def on(self, question: Question) -> HeldOut:
        (gold, scores, rows), positions = self._units(question), self.joined("positions")
        return HeldOut(
            np.repeat(np.arange(len(self.each)), self._sizes)[rows],
            scores,
            gold > 0,
            1 / np.bincount(positions)[positions[rows]],
            (self.joined("groups") if self.complete else positions)[rows],
        )

    def scores(self, questions: Sequence[Question]) -> dict[str, ClassScores]:
        """The scores of the questions that have some gold."""
        scores = {}
        for question in questions:
            held, known = self.on(question), ~np.isnan(self._column("gold", question))
            if len(held.gold):
                said, error = self._column("decided", question)[known] > 0, calibration_error(held.scores, held.gold)
                hits, alarms, misses = held.weights * np.array([said & held.gold, said & ~held.gold, ~said & held.gold])
                scores[question.name] = class_scores(hits, alarms, misses, held.groups, error)
        return scores
