"""Who says what in a transcript's lines. A word before a colon is a speaker only where the file bears that out."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import pairwise

from bench.data.tables.dialects import caseless
from bench.data.tables.transcript_files import TIME, Line

ROLES = re.compile(
    r"client|therapist|patient|doctor|clinician|nurse|counsell?or|helper|(help.?)?seeker|supporter|listener|speaker"
    r"|texter|caller|agent|customer|user|usr|assistant|system|sys|bot|human|gpt|interview(er|ee)|participant|moderator"
    r"|teacher|tutor|student|coach|parent|child|persuade[re]|buyer|seller|provider|other|\w"
)
"""The usual names of roles, in lowercase. None of them identifies a person."""
NUMBERED = re.compile(r"speaker[ _]?(\d\d?|\w)")
"""As software names voices, anew in each recording."""
NOBODY = "nobody"
"""The role of a word that only looks like a speaker."""
UNNAMED = "?"
"""The speaker of a cue that names none, in a file whose other cues do."""

_STAMP = rf"[\[(#]?{TIME}(?: *(?:-->|-|\u2013) *{TIME})?(?:-\d#|[\])])?"
_BEFORE = rf"(?:\d+[.)]?\s+)?(?:{_STAMP}[\s:-]*)?(?:(?:-|>>) *)?"
_NAME = r"(?P<name>\[[^\]]{1,80}\]|[^\s:\uff1a\[][^:\uff1a\t]{0,79}?)"
_LAYOUTS = {
    "colon": re.compile(rf"{_BEFORE}{_NAME}(?:\s+{_STAMP})?\s*[:\uff1a](?!//|(?<=\d:)\d)\s*(?P<text>.*)", re.DOTALL),
    "heading": re.compile(rf"{_NAME}\s+{_STAMP}(?P<text>)"),
    "time first": re.compile(rf"{_STAMP}\s+{_NAME}(?<![.?!,])(?P<text>)"),
    "tab": re.compile(rf"{_BEFORE}{_NAME}\t\s*(?P<text>.+)"),
    "brackets": re.compile(rf"{_BEFORE}(?P<name>\[(?i:speaker)[ _]?\w+\])\s+(?P<text>.+)"),
}
"""The ways to name a speaker. A file keeps to one."""
_BELOW_TIMES = re.compile(rf"{_NAME}(?<![.?!,])(?P<text>)")
"""Older Word files of Teams have a cue's times, its speaker and its text on three lines."""
_ONLY_TIMES = re.compile(_STAMP)
_TIMES_IN_SPEECH = re.compile(rf"\[{TIME}(?: *(?:-->|-) *{TIME})?\]|#{TIME}-\d#|\(\d+:\d\d:\d\d\)|^\d+:\d\d:\d\d\S*")
_NOTICE = re.compile(
    r"[^:]{1,80} (started|stopped) transcription|[-=_*\s]{3,}|\[end\]"
    r"|\W*end of (the )?(transcript|recording|session|interview|audio)\W*",
    re.IGNORECASE,
)
_MARKED = re.compile(rf"\[[^\]:]+\](:|\s+{_STAMP}$)|.+\s\s{_STAMP}$")
"""As only software names a speaker."""
_NO_NAME = re.compile(
    r"\b(date|time|title|session|duration|length|location|site|study|file(name)?|id|transcri\w+|recording|meeting|topic"
    r"|subject|attendees|participants|speakers|notes?|key|language|step|example|first|second|third|ok(ay)?|so|well|yes"
    r"|no|(mon|tues|wednes|thurs|fri|satur|sun)day)\b"
)
"""The words of a header's fields, and some that open a sentence."""
_FIELD = re.compile(r"(\w+ )?(date|duration|location|site|transcriber|transcribed by|id)|session( \w+)?")
_GREETING = re.compile(r"(hi|hello|hey|good|morning|afternoon|welcome|ok(ay)?|yes|yeah|no|so|right|[hmu-]+|i)\b")
_PARTICLES = ("de", "da", "del", "van", "von", "der", "den", "la", "le", "bin", "al", "-", "|", "&")
_ENDS_A_SENTENCE = re.compile(r"[.?!\u2026\u3002\uff1f\uff01\])\u2014-][\"'\u201d\u2019]?$")
_SOUND = re.compile(r"\[[^\]]*\]|\([^)]*\)|\W*")
_LONGEST_HEADER = 30
Labels = dict[int, tuple[str, str]]
"""The position of each line that may start with a speaker → that name, and the rest."""


@dataclass(frozen=True, slots=True)
class Turn:
    place: str
    speaker: str
    text: str


@dataclass(frozen=True)
class Transcript:
    turns: Sequence[Turn]
    header: Sequence[str] = ()
    """The places of the lines above the first turn."""
    doubts: Sequence[Turn] = ()
    """The lines that start no turn, though they may start with a speaker."""
    fields: Sequence[Turn] = ()
    """Such lines that read as the fields of a header."""


def _without_times(lines: Sequence[Line]) -> Iterator[Line]:
    """Leaves out lines of times, cues' numbers and notices, and marks the lines that follow the end of a sentence."""
    opens, is_cue = True, False
    for line, below in zip(lines, [*(line.text for line in lines[1:]), ""], strict=False):
        opens = opens or line.opens
        is_time = _ONLY_TIMES.fullmatch(line.text) and (opens or not re.fullmatch(r"\d+:\d\d\D*", line.text))
        is_notice = _NOTICE.fullmatch(line.text) and (opens or not line.text.islower())
        if not (line.speaker or line.is_cue) and (is_time or is_notice or (line.text.isdigit() and "-->" in below)):
            opens, is_cue = True, is_cue or "-->" in line.text
            continue
        yield Line(line.place, line.text, opens, line.speaker, is_cue or line.is_cue)
        opens, is_cue = bool(_ENDS_A_SENTENCE.search(line.text)), False


def _is_role(name: str) -> bool:
    return bool(ROLES.fullmatch(re.sub(r" ?\d+$", "", caseless(name))) or NUMBERED.fullmatch(caseless(name)))


def _is_like_a_name(name: str) -> bool:
    """Whether it has a few words, each with a capital if its script has them."""
    words = [word for word in re.sub(r"\(.*\)", "", name).split() if word not in _PARTICLES]
    is_capitalised = all(word != word.lower() or word == word.upper() for word in words)
    is_prose = re.search(r"[?!\"\u201c\u3002\uff0c]|\w{5}\. |,$", name) or _NO_NAME.search(caseless(name))
    return 0 < len(words) <= 5 and is_capitalised and not is_prose


def _is_field(text: str) -> bool:
    """Whether what follows a speaker is a name or an id, as in a header's `Therapist: Dr Lee`."""
    is_plain = re.fullmatch(r"[\w ,./()'#-]+(?<!\.)", text) and not _GREETING.match(caseless(text))
    is_cased = re.search(r"\d", text) or (text != text.lower() and (text != text.upper() or " " not in text))
    return bool(is_plain and is_cased) and _is_like_a_name(text)


def _labelled(lines: Sequence[Line], layout: str) -> Labels:
    found, pattern = {}, _LAYOUTS.get(layout, _BELOW_TIMES)
    for i, line in enumerate(lines):
        below = lines[i + 1] if i + 1 < len(lines) else None
        if line.speaker or (pattern is _BELOW_TIMES and not (line.is_cue and below and not below.is_cue)):
            continue
        if layout == "time first" and (below is None or _ONLY_TIMES.match(below.text)):
            continue
        if (match := pattern.fullmatch(line.text)) and not _ONLY_TIMES.fullmatch(match["name"]):
            name = " ".join(match["name"].strip("[]*").split())
            if len(name.split()) <= 8 and re.search(r"[^\W\d]|\d{4}", name):
                found[i] = name, match["text"].removeprefix("**")
    names = Counter(name for name, _ in found.values())
    counted = [name for name in names if re.fullmatch(r"\D+\d+", name) and _is_role(name)]
    numbers_turns = len(counted) > 3 and all(names[name] == 1 for name in counted)  # T1, C1, T2, C2
    for i, (name, text) in found.items():
        bare = re.sub(r" ?\d+$", "", name) if numbers_turns and name in counted else name
        if (aside := re.fullmatch(r"(.+?) ?([(\[][a-z][^/]*[)\]])", bare)) and (
            aside[1] in names or _is_role(aside[1])
        ):
            bare, text = aside[1], f"{aside[2]} {text}"  # T (laughing):
        found[i] = bare, text
    return found


def _speakers(lines: Sequence[Line], labels: Labels, listed: Mapping[str, str], has_colons: bool) -> set[str]:
    """Those of the labels that are speakers."""
    counts = Counter(name for name, _ in labels.values() if listed.get(caseless(name)) != NOBODY)
    opening = Counter(name for i, (name, _) in labels.items() if lines[i].opens)
    marked = {name for i, (name, _) in labels.items() if _MARKED.match(lines[i].text)}
    all_labelled = all(i in labels for i, line in enumerate(lines) if line.opens or not line.is_cue)
    many = max(2, len(labels) / 10)

    def is_sure(name: str) -> bool:
        if caseless(name) in listed or _is_role(name):
            return bool(opening[name]) or counts[name] >= many or (len(name) > 1 and name[0].isupper())
        if _is_like_a_name(name):
            is_plain = counts[name] > 1 or (has_colons and (" " in name or (all_labelled and lines[0].is_cue)))
            return counts[name] >= many or bool(opening[name] and is_plain)
        is_frequent = (counts if all_labelled else opening)[name] >= (2 if all_labelled and lines[0].is_cue else many)
        return is_frequent and len(name.split()) <= 4 and not _NO_NAME.search(caseless(name))

    sure = {name for name in counts if name in marked or is_sure(name)}
    if len({caseless(name) for name in sure if not name.islower()}) > 1 and not all_labelled:
        # Where speakers have capitals, `doctor:` is the rest of a sentence.
        sure -= {name for name in sure - marked if name.islower() and opening[name] < (1 if name in listed else many)}
    spellings = list(map(caseless, sure))
    sure |= {name for name in counts if opening[name] and get_close_matches(caseless(name), spellings, cutoff=0.85)}
    is_short = len(sure.union(line.speaker for line in lines) - {""}) < 2  # and so some may speak only once
    once = {name for name in counts if _is_role(name) or _is_like_a_name(name)}
    if is_short and 2 * len(labels) >= sum(line.opens for line in lines) and len(sure | once) > 1:
        return sure | once
    return sure


def starts_turns(texts: Sequence[str]) -> int:
    """The position of the first of these lines that starts with a speaker and a colon, or else their number."""
    lines = [Line("", text, True) for text in texts]
    labels = _labelled(lines, "colon")
    counts = Counter(name for name, _ in labels.values())
    return next((i for i, (name, _) in labels.items() if counts[name] > 1), len(lines))


def _named(lines: Sequence[Line], listed: Mapping[str, str]) -> tuple[list[Line], list[Turn]]:
    """The lines, with the speakers that their text names; and the doubts."""
    readings = []
    for layout in (*_LAYOUTS, "below times"):
        speakers = _speakers(lines, labels := _labelled(lines, layout), listed, layout == "colon")
        readings.append((sum(name in speakers for name, _ in labels.values()), layout, labels, speakers))
        if 2 * readings[-1][0] > len(lines):
            break
    _, layout, labels, speakers = max(readings, key=lambda reading: reading[0])
    is_whisperx = all(f"[{name}]" in lines[i].text for i, (name, _) in labels.items() if name in speakers)
    is_whisperx &= bool(speakers) and all(name.startswith("SPEAKER_") for name in speakers)
    named, doubts = [replace(line, is_cue=True) if is_whisperx else line for line in lines], []
    for i, (name, text) in labels.items():
        if name in speakers:
            by_software = layout not in ("colon", "tab") or f"[{name}]" in lines[i].text
            named[i] = replace(lines[i], text=text, speaker=name, is_cue=lines[i].is_cue or by_software)
        elif caseless(name) not in listed:
            is_name = _is_like_a_name(name) and (lines[i].opens or (len(name) > 1 and name[0].isupper()))
            is_word = lines[i].opens and name.isalpha() and name.islower()
            doubts += [Turn(lines[i].place, name, text)] * (is_name or is_word)
    return named, doubts


def _with_unnamed(lines: Sequence[Line]) -> Sequence[Line]:
    """Subtitles may name a speaker only at each change. Where they repeat one, a cue with none may be anyone's."""
    if all(a != b for a, b in pairwise(line.speaker for line in lines if line.speaker and line.is_cue)):
        return lines
    marked = list(lines)
    for i, (above, line) in enumerate(pairwise(lines), 1):
        goes_on = line.text[:1].islower() and not _ENDS_A_SENTENCE.search(above.text)
        if line.is_cue and line.place != above.place and not (line.speaker or goes_on or _SOUND.fullmatch(line.text)):
            marked[i] = replace(line, speaker=UNNAMED)
    return marked


def _start(lines: Sequence[Line]) -> int:
    """The position of the first turn, below any title and fields."""
    spoken = [i for i, line in enumerate(lines) if line.speaker]
    firsts = {lines[i].speaker: i for i in reversed(spoken)}

    def is_above_a_field(i: int) -> bool:
        name, colon, _ = "".join(line.text for line in lines[i + 1 : i + 2] if not line.speaker).partition(":")
        return bool(colon and _FIELD.fullmatch(caseless(name))) and not _ENDS_A_SENTENCE.search(lines[i].text)

    fields = {i for i in firsts.values() if not lines[i].is_cue and (_is_field(lines[i].text) or is_above_a_field(i))}
    return next((i for i in spoken if i not in fields), len(lines))


def read_turns(lines: Sequence[Line], listed: Mapping[str, str]) -> Transcript:
    """`listed` maps the speakers that the user names, in lowercase, to their roles. With no speakers, it has no turns.

    Software cuts speech wherever there is a pause, so its pieces are joined until another speaker begins. A typist
    who repeats a speaker means to start a segment, and so does a row of a table.
    """
    lines, doubts = list(_without_times(lines)), list[Turn]()
    if not any(line.speaker and line.is_cue for line in lines):
        lines, doubts = _named(lines, listed)
    start = _start(lines)
    if start > _LONGEST_HEADER or (lines and lines[0].is_cue and 2 * start > len(lines)):
        return Transcript([])
    spoken: list[tuple[Line, list[str]]] = []
    for line in lines[start:] if listed.get(UNNAMED) == NOBODY else _with_unnamed(lines[start:]):
        goes_on = spoken and line.is_cue and caseless(line.speaker) == caseless(spoken[-1][0].speaker)
        if line.speaker and not goes_on:
            spoken.append((line, []))
        spoken[-1][1].extend(_TIMES_IN_SPEECH.sub("", line.text).split())
    turns = [Turn(first.place, first.speaker, " ".join(words)) for first, words in spoken if words]
    header = [line.place for line in lines[:start]]
    fields = {line.place for line in lines[:start] if not _ENDS_A_SENTENCE.search(line.text)}
    in_header = [doubt for doubt in doubts if doubt.place in fields]
    return Transcript(turns, header, [doubt for doubt in doubts if doubt not in in_header], in_header)
