"""From text as read to text as encoded: anonymising, sentences, cleaning and passages."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import takewhile

import sentencex

from bench.data.documents import MASK, Document, Segment
from bench.settings import Settings

_LINK = re.compile(r"(?:https?://|\bwww\.)[^\s)\]>]+", re.IGNORECASE)
_PERSON = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+|(?<![\w/])/?u/[\w-]+|(?<!\w)@\w+")
_PLACEHOLDER = re.compile(r"(_PERSON_|_URL_|\[#[A-Z-]+\])")
_UNWANTED = re.compile(f"[{MASK}\ufeff\u200b\0\ud800-\udfff]")
_APOSTROPHES = str.maketrans("", "", "'’‘")
_ASCII_SIGNS = {code: None for code in range(128) if not chr(code).isalnum()}
_OTHER_SIGNS = re.compile(r"[^\w\0-\x7f][\W_]*")
_PUNCTUATION = {"code": re.compile(r"[^\w\s.,?!]+"), "paper": re.compile(r"[^\w\s]+")}
LONG_TEXT = 40
"""Letters and digits. Shorter texts, such as "okay", repeat by nature, and count only as whole documents."""


def tidy(text: str) -> str:
    """Removes what differs between two savings of one text: line ends, runs of spaces, Unicode composition."""
    return " ".join(unicodedata.normalize("NFC", _UNWANTED.sub("", text)).split())


def anonymise(text: str) -> str:
    """Replaces links, e-mail addresses and handles as the UMD release does. It does not find names."""
    text = _LINK.sub("_URL_", text) if "://" in text or "www." in text.lower() else text
    return _PERSON.sub("_PERSON_", text) if "@" in text or "u/" in text else text


def _marks(run: re.Match[str], otherwise: str = "") -> str:
    """Of a run of signs, the vowel signs and accents that belong to the letter before it, as in Hindi."""
    follows_letter = run.string[run.start() - 1 : run.start()].isalpha()
    kept = "".join(takewhile(lambda sign: follows_letter and unicodedata.category(sign)[0] == "M", run[0]))
    return kept + otherwise * (kept != run[0])


def matching_key(text: str) -> str:
    """Equal for texts that differ only in case, spaces and punctuation."""
    return (text.lower() if text.isascii() else _OTHER_SIGNS.sub(_marks, text.casefold())).translate(_ASCII_SIGNS)


def whole_text_key(document: Document) -> str:
    """Equal for documents whose texts differ only in case, spaces, punctuation, links and handles."""
    text = tidy(" ".join(f"{segment.title} {segment.text}" for segment in document.segments))
    return matching_key(anonymise(text)) or text


def _clean(sentence: str, cleaning: str) -> str:
    if cleaning == "none":
        return sentence
    pieces = _PLACEHOLDER.split(sentence)
    pieces[::2] = [
        _PUNCTUATION[cleaning].sub(lambda run: _marks(run, " "), piece.lower().translate(_APOSTROPHES))
        for piece in pieces[::2]
    ]
    words = "".join(pieces).split()
    if cleaning == "paper":
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        words = [word for word in words if word not in ENGLISH_STOP_WORDS]
    return " ".join(words)


def split_sentences(text: str, settings: Settings) -> list[str]:
    text = anonymise(text if settings.apostrophes else text.translate(_APOSTROPHES))
    cleaned = (_clean(sentence.strip(), settings.cleaning) for sentence in sentencex.segment("en", text))
    return [sentence for sentence in cleaned if sentence]


def pack(sentences: Iterable[str], most_words: int) -> Iterator[list[str]]:
    """Packs sentences greedily into passages; one longer than `most_words` stands alone."""
    passage: list[str] = []
    words = 0
    for sentence in sentences:
        length = len(sentence.split())
        if passage and words + length > most_words:
            yield passage
            passage, words = [], 0
        passage.append(sentence)
        words += length
    if passage:
        yield passage


def prepare(document: Document, settings: Settings, passages: bool) -> Document:
    """Cuts posts into passages, or keeps each utterance whole. A document with no text keeps one empty segment."""
    segments: list[Segment] = []
    for post, segment in enumerate(document.segments):
        title = split_sentences(segment.title, settings) if segment.title else []
        body = split_sentences(segment.text, settings)
        pieces = filter(None, [title, *pack(body, settings.passage_words)]) if passages else [title + body]
        origin = Segment("", segment.role, segment.codes, post=post, votes=segment.votes)
        segments.extend(origin.with_sentences(piece) for piece in pieces)
    return replace(document, segments=tuple(segments) or (Segment(""),))
