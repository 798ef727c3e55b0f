"""What a language model is asked. A prompt holds the codebook and a text, and never any gold."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from bench.data.documents import Document, Segment, Vote
from bench.data.heads import Head
from bench.data.tables.answers import AnswerReader, NoAnswer

# The text comes last, so that a server can reuse its work on the rest.
_ON_LABEL = """Give the text below exactly one of these labels.

{codebook}

Answer with JSON alone, as in {"label": "NAME"}.

Text:
{text}"""
_ON_CODES = """Give the last turn of a conversation every one of these codes that applies to it. There may be none.

{codebook}

Answer with JSON alone, as in {"codes": ["NAME"]}, or {"codes": []} if no code applies.

Earlier turns, for context only:
{context}

Turn to code:
{text}"""


class Abstention(StrEnum):
    REFUSED = "refused"
    UNREADABLE = "unreadable"
    CUT_OFF = "out of answer tokens"
    EMPTY = "empty answer"
    TOO_LONG = "text too long"


Outcome = Vote | Abstention


@dataclass(frozen=True)
class Question:
    document: str
    segment: int | None
    prompt: str


def read_answer(head: Head, text: str) -> Outcome:
    found = AnswerReader(head.classes, on_codes=not head.exclusive).read(text)
    return Abstention.UNREADABLE if isinstance(found, NoAnswer) else found


def _shown(segments: Sequence[Segment]) -> str:
    texts = (f"{segment.title} {segment.text}".strip() for segment in segments)
    return "\n".join(f"{s.role}: {text}" if s.role else text for s, text in zip(segments, texts, strict=True))


def questions(
    head: Head, documents: Sequence[Document], codebook: Mapping[str, str], wording: str | None, context: int
) -> Iterator[Question]:
    """One for each unit. `wording` may have {codebook}, {context} and {text}; without the last, the text follows it."""
    template = wording or (_ON_LABEL if head.exclusive else _ON_CODES)
    if "{text}" not in template:
        before = "" if head.exclusive or "{context}" in template else "Earlier turns:\n{context}\n\nTurn to code:\n"
        template = f"{template.rstrip()}\n\n{before}{{text}}"
    described = "\n".join(f"- {name}: {codebook[name]}" if name in codebook else f"- {name}" for name in head.classes)
    # Split once, so that a text which itself says {codebook} stays as it is.
    parts = re.split(r"\{(codebook|context|text)\}", template)
    for document in documents:
        for span in head.spans(document):
            earlier = document.segments[max(0, (span.start or 0) - context) : span.start or 0]
            values = {
                "codebook": described,
                "context": _shown(earlier) or "(none)",
                "text": _shown(document.segments[span]),
            }
            prompt = "".join(values[part] if i % 2 else part for i, part in enumerate(parts))
            yield Question(document.id, span.start, prompt)
