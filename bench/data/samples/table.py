"""A synthetic table in the own-data format, for any schema."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from bench.data.documents import Document, Segment, Vote
from bench.data.labellers import Labeller, with_code_votes, with_votes
from bench.data.samples.text import SampleText
from bench.data.schema import Schema
from bench.data.tables.rows import write_table
from bench.logic.crisp import broken

_CODED_ROLE_SHARE = 13 / 23


def _code_sets(schema: Schema, label: int, text: SampleText) -> list[list[str]]:
    """For each code, a smallest set with it that keeps the rules, where a short search finds one."""
    found = []
    for code in range(len(schema.codes)):
        for density in np.linspace(0, 0.7, 300):
            state = np.array([i == code or text.random.random() < density for i in range(len(schema.codes))] + [False])
            if not broken(schema.parsed_rules, state[None], label).any():
                found.append(
                    [schema.codes[code], *(c for c in np.compress(state, schema.outputs) if c != schema.codes[code])]
                )
                break
    return found


def write_sample_table(
    path: Path,
    schema: Schema,
    *,
    sizes: Mapping[str, tuple[int, int]] | None = None,
    cues: Mapping[str, str] | None = None,
    other_role: str = "other",
    length: int = 8,
    coded_share: float = 0.4,
    highest_share: float = 0.4,
) -> None:
    """`sizes` maps each split to its gold and its uncoded documents; `cues` gives each code's telling sentence."""
    text = SampleText("table")
    draw, levels = text.random, len(schema.labels) or 1
    sets = [_code_sets(schema, label, text) for label in range(levels)]
    rows = []
    for split, (gold, uncoded) in (sizes or {"train": (30, 30), "validation": (12, 0), "test": (15, 6)}).items():
        for number in range(gold + (uncoded if schema.codes else 0)):
            # Spread evenly, not drawn, so that even a small split has the highest label.
            highest = int((number + 1) * highest_share) > int(number * highest_share)
            level = levels - 1 if highest else number % max(levels - 1, 1)
            facts = (f"{split}-{number}", split, schema.labels[level] if schema.labels else "")
            if not schema.codes:
                rows += [
                    (*facts, "", text.post(round(4 * level / (levels - 1))), "") for _ in range(draw.randint(1, 3))
                ]
                continue
            for turn in range(draw.randint(length // 2 + 1, length + length // 2)):
                if schema.coded_role and turn and draw.random() > _CODED_ROLE_SHARE:
                    rows.append((*facts, other_role, text.small_talk(1), ""))
                    continue
                codes = draw.choice(sets[level]) if sets[level] and draw.random() < coded_share else []
                cue = " ".join((cues or {}).get(code, f"This is about {code}.") for code in codes)
                words = text.utterance(cue) if codes or number < gold else text.small_talk(1)
                rows.append(
                    (*facts, schema.coded_role or "", words, (";".join(codes) or "none") if number < gold else "")
                )
    write_table(path, ("document", "split", "label", "role", "text", "codes"), rows)


def with_sample_votes(
    documents: Sequence[Document], schema: Schema, labellers: Mapping[str, Labeller], crowd: bool
) -> list[Document]:
    """Made-up votes, for the labellers whose real ones are in a user's tables."""
    text, workers = SampleText("votes"), {f"worker {i}": Labeller(file="votes") for i in range(3 if crowd else 0)}
    voters = {name: own for name, own in {**labellers, **workers}.items() if own.column or own.file}
    on_codes = [n for n, own in voters.items() if own.on_codes(schema) or (own.file and schema.codes and not own.on)]
    on_label = {name: [text.vote(d.label, schema.labels) for d in documents] for name in voters if name not in on_codes}

    def votes(segment: Segment) -> dict[str, Vote]:
        cast = {name: text.vote(";".join(sorted(segment.codes or ())), ("", *schema.codes)) for name in on_codes}
        return {name: frozenset(vote.split(";")) - {""} for name, vote in cast.items() if vote is not None}

    return [
        with_code_votes(document, {i: votes(document.segments[i]) for i in schema.coded_positions(document)})
        for document in with_votes(documents, on_label)
    ]
