"""What a language model is asked. A prompt holds the codebook and a text, and never any gold."""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from enum import StrEnum

from bench.data.documents import Document, Segment, Vote
from bench.data.heads import Head
from bench.data.tables.answer_reader import AnswerReader, NoAnswer
from bench.exceptions import InputError

# The text comes last, so that a server can reuse its work on the rest.
_ON_DOCUMENT = """Give the text below exactly one of these labels.

{codebook}

Answer with JSON alone, as in {"label": "NAME"}.

Text:
{text}"""
_ON_SEGMENT = """Give the last turn of a conversation %s.

{codebook}

Answer with JSON alone, as in %s.

Earlier turns, for context only:
{context}

Turn to code:
{text}"""
_ONE_OF = _ON_SEGMENT % ("exactly one of these codes", '{"HEAD": "NAME"}')
_ANY_OF = _ON_SEGMENT % (
    "every one of these codes that applies to it. There may be none",
    '{"HEAD": ["NAME"]}, or {"HEAD": []} if no code applies',
)
_FIELDS = ("codebook", "context", "text")


class Abstention(StrEnum):
    """Why a unit has no vote."""

    REFUSED = "refused"
    UNREADABLE = "unreadable"
    CUT_OFF = "out of answer tokens"
    EMPTY = "empty answer"
    TOO_LONG = "text too long"
    SERVER_ERROR = "server error"
    REJECTED = "request rejected"
    TIMED_OUT = "timed out"
    MODEL_ERROR = "model error"


_FAILURES = (Abstention.SERVER_ERROR, Abstention.REJECTED, Abstention.TIMED_OUT, Abstention.MODEL_ERROR)
Outcome = Vote | Abstention


def is_failure(outcome: Outcome) -> bool:
    """Whether the outcome is no answer of the model's. It is then never kept, so the next run asks again."""
    return isinstance(outcome, Abstention) and outcome in _FAILURES


def read_answer(head: Head, text: str) -> Outcome:
    answer = AnswerReader(head.classes, any_of=not head.exclusive).read(text)
    return Abstention.UNREADABLE if isinstance(answer, NoAnswer) else answer


def check_wording(wording: str, several_heads: bool) -> None:
    """Refuses a user's prompt with a placeholder that nothing would fill."""
    has_codebook = "{codebook}" in wording
    if not wording.strip():
        raise InputError("--prompt: the file is empty.")
    if several_heads and not has_codebook:
        raise InputError("--prompt: it needs {codebook} to serve several heads. Add that, or name one with --on.")
    for match in re.finditer(r"\{(\s*[^\W\d][\w\s-]*)\}", wording):
        is_near_miss = get_close_matches(match[1].strip().lower(), _FIELDS, cutoff=0.8)
        if match[1] not in _FIELDS and (is_near_miss or not has_codebook):
            raise InputError(
                f"--prompt: nothing fills {match[0]}. Write {{codebook}}, {{context}} or {{text}}, or drop its braces."
            )


def _shown(segments: Sequence[Segment]) -> str:
    texts = (f"{segment.title} {segment.text}".strip() for segment in segments)
    return "\n".join(f"{s.role}: {text}" if s.role else text for s, text in zip(segments, texts, strict=True))


def prompts_of(
    head: Head, documents: Sequence[Document], codebook: Mapping[str, str], wording: str | None, context: int
) -> Iterator[str]:
    """A prompt for each of the head's units. Where `wording` has no {text}, the text follows it."""
    usual = _ON_DOCUMENT if head.unit == "document" else _ONE_OF if head.exclusive else _ANY_OF
    template = usual.replace("HEAD", head.name) if wording is None else wording
    if "{text}" not in template:
        lacks_context = "{context}" in usual and "{context}" not in template
        template = (
            template.rstrip() + "\n\n" + "Earlier turns:\n{context}\n\nTurn to code:\n" * lacks_context + "{text}"
        )
    meanings = head.described(codebook)
    described = "\n".join(f"- {name}: {meanings[name]}" if name in meanings else f"- {name}" for name in head.classes)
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
            yield "".join(values[part] if i % 2 else part for i, part in enumerate(parts))
