"""Segments to token ids. Nothing that a user types can become a mask, separator or speaker token."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, starmap
from pathlib import Path
from typing import Any

import numpy as np

from bench.data.documents import MASK, Segment
from bench.exceptions import InputError
from bench.model.packing import Indices, ranges
from bench.settings import Settings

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

    def windows(self, size: int) -> tuple["Tokens", Indices]:
        """The same ids in sequences of at most `size`, and how many of those each of these makes."""
        counts = -(-self.lengths // size)
        lengths = np.full(counts.sum(), size)
        lengths[np.cumsum(counts) - 1] = self.lengths - (counts - 1) * size
        return Tokens(self.ids, lengths), counts


class Tokenizer:
    def __init__(self, folder: Path, extra: ExtraTokens, first_extra_id: int, settings: Settings, prompt: str) -> None:
        """`prompt` leads each window of each text."""
        from transformers import AddedToken, AutoTokenizer

        self._tokenizer: Any = AutoTokenizer.from_pretrained(folder, split_special_tokens=True, local_files_only=True)
        self.max_tokens, self._cuts = settings.max_tokens, settings.long_segments == "cut"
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
        if (unknown := self._tokenizer.unk_token_id) is not None:
            self._ids[self._tokenizer.all_special_ids] = unknown  # SentencePiece finds them in text as ordinary pieces
        self._inline = re.compile(f"({'|'.join(map(re.escape, sorted(inline, key=len, reverse=True)))})")
        self._ids[self._tokenizer.convert_tokens_to_ids(list(inline))] = list(inline.values())

        framed, bare = self._tokenizer("a")["input_ids"], self.word_ids("a")
        start = framed.index(bare[0])
        self._before, self._after = framed[:start], framed[start + len(bare) :]
        self.cls_last = not self._before and bool(self._after)  # XLNet
        self.special_ids = np.array([*framed[:start], *self._after, *self._speakers.values()], dtype=np.int64)
        self._prompt, self._prompt_length = prompt, len(self.word_ids(prompt.rstrip()))
        if 2 * self._prompt_length > self.max_tokens:
            raise InputError(
                f"The prompt has {self._prompt_length} tokens, and leaves little room for the text. Shorten `prefix`, "
                f"or raise max_tokens above {2 * self._prompt_length}."
            )

    def word_ids(self, words: str) -> list[int]:
        ids: list[int] = self._tokenizer(words, add_special_tokens=False)["input_ids"]
        return ids

    def _encoded(self, texts: list[str]) -> list[list[int]]:
        if self._tokenizer.is_fast:
            ids: list[list[int]] = self._tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"]
            return ids

        # A tokenizer written in Python that splits special tokens splits the added ones too.
        def ids_of(place: int, part: str) -> list[int]:
            return [self._tokenizer.convert_tokens_to_ids(part)] if place % 2 else self.word_ids(part)

        return [list(chain.from_iterable(starmap(ids_of, enumerate(self._inline.split(text))))) for text in texts]

    def _bodies(self, segments: Sequence[Segment]) -> Iterator[tuple[list[int], list[int], int]]:
        """For each segment: the ids that open a window, those of its text, and how many of these fit in one."""
        for start in range(0, len(segments), _ENCODED_AT_ONCE):
            chunk = segments[start : start + _ENCODED_AT_ONCE]
            encoded = self._encoded([self._prompt + segment.text for segment in chunk])
            for segment, ids in zip(chunk, encoded, strict=True):
                lead = [*self._before, self._speakers[segment.role]] if segment.role in self._speakers else self._before
                lead = [*lead, *self._ids[ids[: self._prompt_length]].tolist()] if self._prompt else lead
                yield lead, ids[self._prompt_length :], self.max_tokens - len(lead) - len(self._after)

    def __call__(self, segments: Sequence[Segment]) -> Tokens:
        """A sequence for each segment. That of a long one is its windows end to end, each with its special tokens."""
        sequences = [np.empty(0, np.int64)]
        for lead, ids, room in self._bodies(segments):
            body = self._ids[ids[:room] if self._cuts else ids].tolist()
            windows = (lead + body[start : start + room] + self._after for start in range(0, len(body) or 1, room))
            sequences.append(np.array(list(chain.from_iterable(windows)) or [self.pad_id], dtype=np.int64))
        return Tokens(np.concatenate(sequences), np.array([len(ids) for ids in sequences[1:]], dtype=np.int64))

    def counts(self, segments: Sequence[Segment]) -> Indices:
        """[N, 2]: the tokens of each segment's text that are read, and all of them."""
        pairs = ((min(len(ids), room) if self._cuts else len(ids), len(ids)) for _, ids, room in self._bodies(segments))
        return np.array(list(pairs), dtype=np.int64).reshape(-1, 2)
