"""A synthetic table in the own-data format, for any schema."""

import random
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from bench.data.documents import Document, Segment, Vote
from bench.data.heads import Head, sharing_a_column
from bench.data.labellers import Labeller, with_votes
from bench.data.samples.text import SampleText
from bench.data.schema import Schema
from bench.data.tables.rows import write_table
from bench.logic.crisp import broken

_FIRST_ROLE_SHARE = 13 / 23


def _some_outputs(head: Head, wanted: str, density: float, draw: random.Random) -> list[bool]:
    """A head's outputs at random, with the class `wanted` on if the head has it."""
    if head.exclusive:
        chosen = wanted if wanted in head.full_names else draw.choice(head.full_names)
        return [name == chosen for name in head.full_names]
    on = [name == wanted or draw.random() < density for name in head.full_names]
    return [*on, not any(on)]


def _class_sets(schema: Schema, role: str, label: int, draw: random.Random) -> Iterator[list[str]]:
    """For each class of a role, a smallest set with it that keeps the rules, where a short search finds one."""
    heads = [head for head in schema.segment_heads if head.role in (None, role)]
    applies = schema.applies([Document("", (Segment("", role),))])
    for wanted in (name for head in heads for name in head.full_names):
        for density in np.linspace(0, 0.7, 300):
            state = np.zeros_like(applies)
            for head in heads:
                state[0, head.columns] = _some_outputs(head, wanted, density, draw)
            if not broken(schema.parsed_rules, state, label, applies).any():
                yield [wanted, *(name for name in compress(schema.outputs, state[0] & ~schema.blank) if name != wanted)]
                break


def _cell(head: Head, role: str, given: Sequence[str]) -> str:
    return head.cell(head.answer_from(np.isin(head.full_names, given))) if head.role in (None, role) else ""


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
    roles = [*schema.coded_roles, *[other_role] * (len(schema.coded_roles) == 1)] or [""]
    sets = {(role, level): [*_class_sets(schema, role, level, draw)] for role in roles for level in range(levels)}

    def turn(place: int, level: int, is_gold: bool) -> list[str]:
        """A segment's role and text, and its cell for each head."""
        is_other = len(roles) > 1 and place and draw.random() > _FIRST_ROLE_SHARE
        role = roles[1 + place % (len(roles) - 1)] if is_other else roles[0]
        heads, options = [head for head in schema.segment_heads if head.role in (None, role)], sets[role, level]
        has_class = options and (any(head.exclusive for head in heads) or draw.random() < coded_share)
        given = draw.choice(options) if has_class else []
        cue = " ".join((cues or {}).get(name, f"This is about {name}.") for name in given)
        words = text.utterance(cue) if given or (heads and is_gold) else text.small_talk(1)
        return [
            role,
            words,
            *(_cell(head, role, given) if is_gold else "" for head in schema.segment_heads),
        ]

    rows = []
    for split, (gold, uncoded) in (sizes or {"train": (30, 30), "validation": (12, 0), "test": (15, 6)}).items():
        for number in range(gold + (uncoded if schema.segment_heads else 0)):
            # Spread evenly, not drawn, so that even a small split has the highest label.
            highest = int((number + 1) * highest_share) > int(number * highest_share)
            level = levels - 1 if highest else number % max(levels - 1, 1)
            facts = [f"{split}-{number}", split, schema.labels[level] if schema.labels else ""]
            if schema.segment_heads:
                turns = range(draw.randint(length // 2 + 1, length + length // 2))
                rows += [facts + turn(place, level, number < gold) for place in turns]
            else:
                rows += [[*facts, "", text.post(round(4 * level / (levels - 1)))] for _ in range(draw.randint(1, 3))]
    header = "document", "split", "label", "role", "text", *(head.name for head in schema.segment_heads)
    write_table(path, (*header, "order"), [[*row, order] for order, row in enumerate(rows)])


def _some_vote(head: Head, gold: Vote | None, text: SampleText) -> Vote | None:
    if head.exclusive:
        return text.vote(gold if isinstance(gold, str) else None, head.classes)
    vote = text.vote(";".join(sorted(gold or ())), ("", *head.classes))
    return None if vote is None else frozenset(vote.split(";")) - {""}


def with_sample_votes(
    documents: Sequence[Document], schema: Schema, labellers: Mapping[str, Labeller], crowd: bool
) -> list[Document]:
    """The documents with made-up votes of the labellers whose real ones are in a user's tables."""
    text, workers = SampleText("votes"), {f"worker {i}": Labeller(file="votes") for i in range(3 if crowd else 0)}
    voters = {
        name: schema.gold_heads if labeller.file and not labeller.on else sharing_a_column(labeller.heads(schema))
        for name, labeller in {**labellers, **workers}.items()
        if labeller.column or labeller.file
    }
    for head in schema.heads:
        gold = list(map(head.answer, head.units(documents)))
        votes = {name: [_some_vote(head, answer, text) for answer in gold] for name in voters if head in voters[name]}
        documents = with_votes(documents, votes, head)
    return list(documents)
