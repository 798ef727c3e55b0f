"""WebVTT, SubRip, text and Word files, each as the lines of a transcript."""

import html
import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.data.tables.dialects import Dialect, caseless
from bench.exceptions import InputError

SUFFIXES = (".vtt", ".srt", ".txt", ".docx")
TIME = r"\d{1,3}:\d\d?(?::\d\d?)?(?:[.,]\d+)?(?: ?[AaPp][Mm]\b)?"
_VOICE = re.compile(r"<v(?:\.[^\s>]+)*(?:\s([^>]*))?>")
_MARKUP = re.compile(r"</?(?:[bciusv]|lang|ruby|rt|font)(?:[ .][^<>]*)?>|<\d+:[\d:.]+>|\{\\an\d\}")
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\ufeff\u200b\u200e\u200f\u202a-\u202e]")
"""A terminal's colours, and marks of no width, which would make one speaker two."""
_NO_CUE = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)\b")
_TIMING = re.compile(rf"{TIME} *--> *{TIME}")
_WHO = re.compile(r"(speaker|role|who|name|person|interlocutor)s?( ?(id|name|label))?:?")
_WHAT = re.compile(r"(text|utterance|transcript(ion)?|speech|dialog(ue)?|content|statement|words)s?:?")
_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_SIGNS = {f"{_WORD}{tag}": sign for tag, sign in {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}.items()}
_UNSEEN = [f"{_WORD}{tag}" for tag in ("del", "moveFrom", "txbxContent")]
"""Tracked deletions, and text boxes."""
_LONGEST_NAME = 6
"""Words."""


@dataclass(slots=True)
class Line:
    place: str
    text: str
    opens: bool
    """Whether it starts a cue or a paragraph, and so is not the rest of a wrapped line."""
    speaker: str = ""
    """Where the format itself marks one."""
    is_cue: bool = False
    """Whether software cut the speech here."""
    has_more: bool = False
    """Whether its row of a table has other words, such as a code or a note."""


def text_of(path: Path, dialect: Dialect) -> str:
    """With plain line ends, and no spaces before them. WebVTT is always UTF-8."""
    is_webvtt = path.suffix.lower() == ".vtt"
    try:
        text = path.read_text(encoding="utf-8-sig" if is_webvtt else dialect.encoding)
        if "\0" in text:
            raise UnicodeError
    except UnicodeError:
        # One setting serves a whole folder, so the advice to change it would garble the files that are UTF-8.
        wanted = "utf-8" if is_webvtt else dialect.encoding.removesuffix("-sig")
        raise InputError(
            f"{path}: its encoding is not {wanted}. Save it as {wanted.upper()}. Windows may use cp1252 or utf-16."
        ) from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None
    return "\n".join(line.rstrip() for line in _INVISIBLE.sub("", text).splitlines())


def _cues(path: Path, text: str) -> Any:
    """The library passes over what it cannot read, so each block of the file must be accounted for."""
    import webvtt
    from webvtt.errors import MalformedCaptionError, MalformedFileError

    text = text.strip()
    try:
        cues = webvtt.from_buffer(io.StringIO(text), format="vtt" if text.startswith("WEBVTT") else "srt").captions
    except (MalformedCaptionError, MalformedFileError):
        raise InputError(f"{path}: not a whole WebVTT or SubRip file. Export or copy it again.") from None
    blocks = [block for block in re.split("\n\n+", text) if not _NO_CUE.match(block)]
    strays = [text.count("\n", 0, text.find(f"\n\n{block}")) + 3 for block in blocks if not _TIMING.search(block)][:1]
    if strays or len(cues) != len(_TIMING.findall(text)) or (cues and not cues[-1].raw_text.strip()):
        place = f"{path}, line {strays[0]}" if strays else path
        raise InputError(f"{place}: a cue lacks its times or its text. Correct it, or export the file again.")
    return cues


def _captions(path: Path, text: str) -> Iterator[Line]:
    before = ""
    for cue in _cues(path, text):
        # WhisperX can repeat a cue for each word that it underlines.
        repeats = "<u>" in before + cue.raw_text and _MARKUP.sub("", before) == _MARKUP.sub("", cue.raw_text)
        before, pieces = cue.raw_text, [] if repeats else ["", *_VOICE.split(cue.raw_text)]
        for voice, speech in zip(pieces[::2], pieces[1::2], strict=True):
            lines = filter(str.strip, html.unescape(_MARKUP.sub("", speech)).split("\n"))
            for number, line in enumerate(lines):
                yield Line(f"cue at {cue.start}", line.strip(), not number, html.unescape(voice or "").strip(), True)


def _typed(text: str) -> Iterator[Line]:
    lines = text.split("\n")
    for number, (above, line) in enumerate(zip(["", *lines], lines, strict=False), 1):
        if line:
            yield Line(f"line {number}", line.strip(), not above)


def _words_in(paragraph: Any) -> str:
    """As it reads once its tracked changes are accepted."""
    runs = (run for run in paragraph.iter(f"{_WORD}r") if next(run.iterancestors(*_UNSEEN), None) is None)
    parts = (part.text or "" if part.tag == f"{_WORD}t" else _SIGNS.get(part.tag, "") for run in runs for part in run)
    return _INVISIBLE.sub("", "".join(parts))


def _has_words(cell: str) -> bool:
    return bool(re.search(r"[^\W\d]", re.sub(TIME, "", cell)))


def _speaker_and_text(rows: Sequence[Sequence[str]]) -> tuple[int, int] | None:
    """The places of these columns in a table of turns: by their headings, or else by short values that recur."""
    width = max(map(len, rows), default=0)
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
    if width < 2:
        return None
    text = max(range(width), key=lambda i: (bool(_WHAT.fullmatch(caseless(columns[i][0]))), sum(map(len, columns[i]))))
    headed = [i for i in range(width) if i != text and _WHO.fullmatch(caseless(columns[i][0]))]
    if headed and _WHAT.fullmatch(caseless(columns[text][0])):
        return headed[0], text
    for i in headed or range(text):
        names = list(filter(_has_words, columns[i]))
        if len(set(names)) < len(names) and all(len(name.split()) <= _LONGEST_NAME for name in names):
            return i, text
    return None


def _has_two_of_prose(rows: Sequence[Sequence[str]], speaker: int, text: int) -> bool:
    """Whether another column, as of notes or a translation, could be the speech, and no heading says which is."""
    columns = list(zip(*rows, strict=True))
    sizes = [len(" ".join(filter(_has_words, column)).split()) for column in columns]
    varied = (i for i, column in enumerate(columns) if i not in (speaker, text) and 2 * len(set(column)) > len(column))
    return not _WHAT.fullmatch(caseless(columns[text][0])) and any(
        3 * sizes[i] > 2 * len(rows) + sizes[text] for i in varied
    )


def _table(path: Path, number: int, table: Any) -> Iterator[Line]:
    rows = [
        ["\n".join(map(_words_in, cell.iter(f"{_WORD}p"))).strip() for cell in row.iter(f"{_WORD}tc")]
        for row in table.iter(f"{_WORD}tr")
    ]
    found, width = _speaker_and_text(rows), max(map(len, rows), default=0)
    if found and _has_two_of_prose([row for row in rows if len(row) == width], *found):
        raise InputError(f"{path}, table {number}: two columns may be the speech. Give that one the heading `Text`.")
    for position, cells in enumerate(rows, 1):
        place = f"table {number}, row {position}"
        if found and len(cells) == width:
            speaker, text = cells[found[0]], cells[found[1]]
            if text and not (_WHO.fullmatch(caseless(speaker)) and (position == 1 or cells == rows[0])):
                has_more = any(_has_words(cell) for i, cell in enumerate(cells) if i not in found)
                yield Line(place, text, True, " ".join(speaker.rstrip(":").split()), has_more=has_more)
            continue
        worded = [cell for cell in cells if re.search(r"[^\W\d]", cell)]
        if len(cells) == 2 and cells[0] in worded and len(cells[0].split()) <= _LONGEST_NAME and ":" not in cells[0]:
            worded = [": ".join(cells)]
        yield from (Line(place, line.strip(), True) for line in " ".join(worded).split("\n") if line.strip())


def word_lines(path: Path) -> Iterator[Line]:
    import docx
    from docx.opc.exceptions import OpcError

    try:
        body = docx.Document(str(path)).element.body
    except (OpcError, zipfile.BadZipFile, zlib.error, KeyError, ValueError, SyntaxError, OSError):
        raise InputError(f"{path}: not a whole Word document. Save or copy it again, without a password.") from None
    paragraphs = tables = 0
    for part in body.iter(f"{_WORD}p", f"{_WORD}tbl"):
        if next(part.iterancestors(f"{_WORD}tbl", *_UNSEEN), None) is not None:
            continue
        if part.tag == f"{_WORD}tbl":
            yield from _table(path, tables := tables + 1, part)
        elif lines := [line.strip() for line in _words_in(part).split("\n") if line.strip()]:
            paragraphs += 1
            yield from (Line(f"paragraph {paragraphs}", line, not i) for i, line in enumerate(lines))


def text_lines(path: Path, text: str) -> Iterator[Line]:
    is_typed = path.suffix.lower() == ".txt" and not text.startswith("WEBVTT")
    return _typed(text) if is_typed else _captions(path, text)
