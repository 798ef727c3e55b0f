"""The digests by which records and saved models of formats 1 and 2 name a method's code."""

from collections.abc import Sequence

from bench.storage import digest

_LABEL_MODEL_OF_FORMAT_2 = "4ffbc0b0d16b8a62"
"""That format counted the engine's own base class as a part of each label model."""


def earlier_digests(texts: Sequence[str], code_digests: Sequence[str]) -> list[str]:
    """What today's code would have been called. Format 1 took the modules' texts, with their comments and layout."""
    return [digest(sorted(map(digest, texts))), digest(sorted([*code_digests, _LABEL_MODEL_OF_FORMAT_2]))]
