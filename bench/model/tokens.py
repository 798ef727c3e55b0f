"""Segments to token ids. Nothing that a user types can become a mask, separator or speaker token."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bench.data.documents import MASK, Segment
from bench.model.packing import Indices, ranges

_ENCODED_AT_ONCE = 4096


@dataclass(frozen=True)
class ExtraTokens:
    """New rows of the embedding. Each starts at the mean embedding of its related words."""

    speakers: Mapping[str, str] = field(default_factory=dict)
    """Role → related words. Its token leads each segment of that role."""
    markers: Mapping[str, str] = field(default_factory=dict)
    """Anonymisation marker, as it stands in the text → related words."""

    @property
    def words(self) -> list[str]:
        return [words for tokens in (self.speakers, self.markers) for _, words in sorted(tokens.items())]


@dataclass(frozen=True)
class Tokens:
    """Sequences of token ids, end to end."""

    ids: Indices
    lengths: Indices

    def __getitem__(self, rows: Indices | slice) -> "Tokens":
        starts = np.cumsum(self.lengths) - self.lengths
        return Tokens(self.ids[ranges(starts[rows], self.lengths[rows])], self.lengths[rows])


class Tokenizer:
    def __init__(self, folder: Path, extra: ExtraTokens, first_extra_id: int, max_tokens: int) -> None:
        from transformers import AddedToken, AutoTokenizer

        self._tokenizer: Any = AutoTokenizer.from_pretrained(folder, split_special_tokens=True, local_files_only=True)
        self._max_tokens = max_tokens
        self.vocabulary = len(self._tokenizer)
        self.mask_id: int = self._tokenizer.mask_token_id
        if self.mask_id is None:
            self.mask_id = self._tokenizer.unk_token_id
        self.pad_id: int = self._tokenizer.pad_token_id or 0
        self._speakers = {role: first_extra_id + i for i, role in enumerate(sorted(extra.speakers))}
        inline = {marker: first_extra_id + len(self._speakers) + i for i, marker in enumerate(sorted(extra.markers))}
        inline[MASK] = self.mask_id
        self._tokenizer.add_tokens([AddedToken(token, normalized=False, lstrip=True) for token in inline])
        self._ids = np.arange(len(self._tokenizer))
        self._ids[self._tokenizer.convert_tokens_to_ids(list(inline))] = list(inline.values())

        framed, bare = self._tokenizer("a")["input_ids"], self.word_ids("a")
        start = framed.index(bare[0])
        self._before, self._after = framed[:start], framed[start + len(bare) :]
        self.cls_last = not self._before and bool(self._after)  # XLNet
        self.special_ids = np.array([*framed[:start], *self._after, *self._speakers.values()], dtype=np.int64)

    def word_ids(self, words: str) -> list[int]:
        ids: list[int] = self._tokenizer(words, add_special_tokens=False)["input_ids"]
        return ids

    def __call__(self, segments: Sequence[Segment]) -> Tokens:
        room = self._max_tokens - len(self._before) - len(self._after)
        sequences = [np.empty(0, np.int64)]
        for start in range(0, len(segments), _ENCODED_AT_ONCE):
            chunk = segments[start : start + _ENCODED_AT_ONCE]
            texts = [segment.text for segment in chunk]
            encoded = self._tokenizer(texts, add_special_tokens=False, truncation=True, max_length=room)["input_ids"]
            for segment, ids in zip(chunk, encoded, strict=True):
                speaker = [self._speakers[segment.role]] if segment.role in self._speakers else []
                body = (speaker + self._ids[ids].tolist())[:room]
                sequences.append(np.array(self._before + body + self._after or [self.pad_id], dtype=np.int64))
        return Tokens(np.concatenate(sequences), np.array([len(ids) for ids in sequences[1:]], dtype=np.int64))
