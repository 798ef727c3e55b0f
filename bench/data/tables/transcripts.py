"""A folder with a transcript for each session, or one transcript, as a table with a row for each turn.

Two tables may lie in the folder: `speakers` gives each speaker's role, and `sessions` each session's own columns.
No message quotes a speaker.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from bench.data.tables.dialects import Dialect, caseless
from bench.data.tables.formats import HEADER_SEARCH, is_header
from bench.data.tables.frames import Frame, Table
from bench.data.tables.ids import loosely
from bench.data.tables.reader import read_rows
from bench.data.tables.rows import Row
from bench.data.tables.transcript_files import SUFFIXES, Line, text_lines, text_of, word_lines
from bench.data.tables.turns import NOBODY, ROLES, UNNAMED, Transcript, Turn, read_turns, starts_turns
from bench.display.console import plural, say, warn
from bench.exceptions import InputError
from bench.grouping import grouped

SIDE_TABLES = SPEAKERS, SESSIONS = "speakers", "sessions"
OTHERS = "*"
HOW_TO_LIST = f"in {SPEAKERS}.csv beside the transcripts, with the columns speaker and role"
_COLUMNS = ("document", "order", "role", "text")
_TABLES = (".csv", ".tsv", ".xlsx")
_TO_CONVERT = (".doc", ".docm", ".rtf", ".odt", ".pages", ".pdf", ".sbv", ".cha", ".eaf", ".trs")
_OF_THE_SYSTEM = ("thumbs.db", "desktop.ini", "__macosx", "icon\r")
_MOST_NAMED = 5


def _some(names: Sequence[object]) -> str:
    return ", ".join(map(str, names[:_MOST_NAMED])) + (" and others" if names[_MOST_NAMED:] else "")


def _is_table(lines: Iterable[str], dialect: Dialect, wanted: Sequence[str]) -> bool:
    """Whether a text file has a header: one of the `wanted` names above any turn, or a first line of short names."""
    top = [line.strip("\ufeff\n ") for line in islice(filter(str.strip, lines), HEADER_SEARCH + dialect.header_row)]
    above = (line for line in top[: starts_turns(top)] if not re.match(r"[^,;\t]*: [^\t]*$", line))
    if not top or any(is_header([line], [wanted]) for line in above):
        return True
    first, *below = (re.split(r"\t|[,;](?! )", line) for line in top)
    are_names = len(first) > 1 and all(len(name.split()) <= 4 and not re.search(r"[:?!]|\.$", name) for name in first)
    return are_names and all(cells[0] != first[0] for cells in below) and all(len(cells) > 1 for cells in below[:1])


def _visible(folder: Path) -> list[Path]:
    """In the order of their names, with 2 before 10, on every system."""

    def key(path: Path) -> tuple[str, str]:
        return re.sub(r"\d+", lambda number: number[0].zfill(20), caseless(path.stem)), path.name

    try:
        paths = [path for path in folder.iterdir() if not path.name.startswith((".", "~$"))]
    except OSError as error:
        raise InputError(f"{folder}: cannot be read ({error.strerror}).") from None
    return sorted((path for path in paths if path.name.lower() not in _OF_THE_SYSTEM), key=key)


def _is_transcript(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.is_dir()


def side_table(folder: Path, name: str) -> Path | None:
    """The folder's table of speakers or of sessions."""
    found = [path for path in _visible(folder) if path.stem.lower() == name and path.suffix.lower() in _TABLES]
    if found[1:]:
        raise InputError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one.")
    return next(iter(found), None)


def _sessions_in(folder: Path, tables: Collection[Path | None]) -> list[Path]:
    paths = [path for path in _visible(folder) if path not in tables]
    sessions = grouped(filter(_is_transcript, paths), lambda path: caseless(path.stem))
    others = [path for path in paths if not _is_transcript(path)]
    for first, second, *_ in (files for files in sessions.values() if files[1:]):
        raise InputError(f"{folder}: {first.name} and {second.name} are files of one session. Keep one there.")
    for path in others:
        if path.is_dir() and any(map(_is_transcript, _visible(path))):
            raise InputError(f"{path}: a folder in a folder of transcripts. Move its sessions up, or move it out.")
        if path.suffix.lower() in _TO_CONVERT and caseless(path.stem) not in sessions:
            raise InputError(
                f"{path}: not a kind of transcript that is read. Save it as .docx or .txt, or move it out."
            )
    if not sessions:
        raise InputError(f"{folder}: the folder has no transcript ({', '.join(SUFFIXES)}). For a table, name its file.")
    if others:
        warn(f"{folder}: no transcript, and so not read: {_some([path.name for path in others])}.")
    return [files[0] for files in sessions.values()]


def _session_key(name: str) -> str:
    """A table may name a session with its file's suffix, and a spreadsheet drops leading zeros."""
    return loosely(re.sub(r"(?i)\.(vtt|srt|txt|docx)$", "", name))


def _listed_roles(table: Path | None) -> dict[str, dict[str, str]]:
    """A session, or "" for all → its speakers → their roles."""
    roles: dict[str, dict[str, str]] = {"": {}}
    for row in read_rows(table, ("speaker", "role"), ("document",), Dialect()) if table else ():
        speaker, role = caseless(row.required("speaker").removeprefix("'")).strip("[]:"), caseless(row["role"])
        if role and roles.setdefault(_session_key(row["document"]), {}).setdefault(speaker, role) != role:
            raise row.error("an earlier row gives this speaker another role. Keep one, or give each its `document`.")
    return roles


def _own_columns(table: Path, files: Sequence[Path]) -> tuple[list[str], dict[Path, list[str]]]:
    """The names of the further columns in the table of sessions, and each transcript's cells."""
    read = read_rows(table, ["document"], None, Dialect())
    names = [name for name in read[0].header if name and name != "document"]
    if taken := [name for name in names if name in (*_COLUMNS, "title", "codes")]:
        raise InputError(f"{table}: the column '{taken[0]}' would be read as each turn's. Rename it.")
    rows = grouped(read, lambda row: _session_key(row.required("document")))
    for first, second, *_ in (alike for alike in rows.values() if alike[1:]):
        raise second.error(f"this session is also in row {first.number}. Keep one row.")
    if lacking := [file.name for file in files if _session_key(file.stem) not in rows]:
        raise InputError(f"{table}: no row for {_some(lacking)}. Add each one's name under `document`.")
    cells = {file: [rows[_session_key(file.stem)][0][name] for name in names] for file in files}
    keys = {_session_key(file.stem) for file in files}
    if spare := [alike[0].number for key, alike in rows.items() if key not in keys]:
        warn(f"{table}: {plural(len(spare), 'session')} with no transcript, in row {_some(spare)}.")
    return list(map(read[0].spelling_of, names)), cells


def _lines(path: Path, dialect: Dialect) -> list[Line]:
    if path.suffix.lower() == ".docx":
        return list(word_lines(path))
    text = text_of(path, dialect)
    if path.suffix.lower() == ".txt" and text.strip() and _is_table(text.split("\n"), dialect, ["text"]):
        raise InputError(f"{path}: a table among transcripts. Move it out, or start each turn with `Speaker: `.")
    return list(text_lines(path, text))


def _transcript(path: Path, lines: Sequence[Line], listed: Mapping[str, str]) -> Transcript:
    if not (transcript := read_turns(lines, listed)).turns:
        raise InputError(
            f"{path}: found no speakers. Start each turn with its speaker, as in `Therapist: `, or transcribe it with "
            "speakers, as WhisperX does with --diarize."
            + " If it is a table, it needs a header with the column 'text'."
            * (path.suffix.lower() == ".txt")
        )
    return transcript


def _transcripts(lines: Mapping[Path, list[Line]], lists: Mapping[Path, Mapping[str, str]]) -> dict[Path, Transcript]:
    """A doubtful name is a speaker if it is one in another of the files. Other doubts are for the user to settle."""
    read = {path: _transcript(path, lines[path], lists[path]) for path in lines}
    speakers = {caseless(turn.speaker) for one in read.values() for turn in one.turns}
    for path, one in read.items():
        if known := speakers.intersection(caseless(doubt.speaker) for doubt in (*one.doubts, *one.fields)):
            read[path] = _transcript(path, lines[path], {**{name: name for name in known}, **lists[path]})
    if doubts := [f"{path.name} ({doubt.place})" for path, one in read.items() for doubt in one.doubts]:
        raise InputError(
            f"A word before a colon may be a speaker or speech, in {_some(doubts)}. List each such word "
            f"{HOW_TO_LIST}. If it is no speaker, give the role `{NOBODY}`."
        )
    turns = ((path, turn) for path, one in read.items() if UNNAMED not in lists[path] for turn in one.turns)
    if unnamed := [f"{path.name} ({turn.place})" for path, turn in turns if turn.speaker == UNNAMED]:
        raise InputError(
            f"A cue names no speaker, though the others do, in {_some(unnamed)}. Name it there. Or list the speaker "
            f"`{UNNAMED}` {HOW_TO_LIST}: the role `other` keeps such cues apart, and `{NOBODY}` joins each to the turn "
            "before."
        )
    return read


def doubt_of_others(roles: Mapping[str, str | None], others: Collection[str]) -> str | None:
    """Why `*` may have given a wrong role to some of these `others`, among the speakers of one session."""
    sizes = Counter(roles.values())
    if others and len(roles) > len(sizes) == 1:
        return f"`{OTHERS}` gives all its speakers one role."
    if any(ROLES.fullmatch(speaker) and sizes[roles[speaker]] > 1 for speaker in others):
        return f"`{OTHERS}` gives someone else's role to a speaker who is named like a role, as `T` or `Counsellor` is."
    return None


def _roles(
    path: Path, turns: Sequence[Turn], listed: Mapping[str, str], coded: Collection[str] | None
) -> dict[str, str]:
    """Each speaker's role, or else the name. See `opened` for `coded`."""
    places = {name: its[0].place for name, its in grouped(turns, lambda turn: caseless(turn.speaker)).items()}
    known = {role: role for role in (*listed.values(), *(coded or ())) if role != NOBODY} | dict(listed)
    roles = {speaker: known.get(speaker, listed.get(OTHERS, speaker)) for speaker in places}
    unlisted = [speaker for speaker in places if speaker not in known]
    if OTHERS in listed and (doubt := doubt_of_others(roles, unlisted)):
        raise InputError(f"{path}: {doubt} List its speakers {HOW_TO_LIST}.")
    for speaker in unlisted if coded is not None and OTHERS not in listed else ():
        if not ROLES.fullmatch(speaker):
            raise InputError(
                f"{path}, {places[speaker]}: this speaker has no role, and a name must not be saved with a model. Give "
                f"the role {HOW_TO_LIST}. If it is no speaker, give the role `{NOBODY}`."
            )
    return roles


def _rows_of(path: Path, turns: Sequence[Turn], roles: Mapping[str, str]) -> Iterator[list[str]]:
    for number, turn in enumerate(turns, 1):
        yield [path.stem.strip(), str(number), roles[caseless(turn.speaker)], turn.text]


def _frame(source: Path, dialect: Dialect, coded: Collection[str] | None, others: Collection[str]) -> Frame:
    is_folder = source.is_dir()
    speakers = side_table(source if is_folder else source.parent, SPEAKERS)
    sessions = side_table(source, SESSIONS) if is_folder else None
    files, lists = _sessions_in(source, (speakers, sessions)) if is_folder else [source], _listed_roles(speakers)
    names, cells = _own_columns(sessions, files) if sessions else ([], {})
    for_all = {**{role: role for role in others}, **lists[""]}
    for_each = {path: for_all | lists.get(_session_key(path.stem), {}) for path in files}
    lines = {path: _lines(path, dialect) for path in files}
    rows, origins, headed, alone = [], [], [], []
    for path, transcript in _transcripts(lines, for_each).items():
        listed = for_each[path]
        roles = _roles(path, transcript.turns, listed, coded)
        absent = [role for role in coded or () if role not in roles.values()]
        if absent and len(roles) > 1 and roles.keys() - listed.keys() - set(coded or ()):
            raise InputError(f"{path}: no speaker has the coded role '{absent[0]}'. List its speakers {HOW_TO_LIST}.")
        rows += [row + cells.get(path, []) for row in _rows_of(path, transcript.turns, roles)]
        origins += [f"{path}, {turn.place}" for turn in transcript.turns]
        headed += [f"{path.name} (to {place})" for place in transcript.header[-1:]]
        alone += [path.name] * (len(roles) == 1)
    if headed:
        say(f"{source}: the lines above the first turn are left out of {_some(headed)}.")
    if unread := [path.name for path in files if any(line.has_more for line in lines[path])]:
        warn(
            f"Only the speakers and their speech are read from the tables in {_some(unread)}, and no other column. "
            "Codes go in a sheet, which `bench next` writes."
        )
    if alone:
        warn(f"Only one person speaks in {_some(alone)}. If several shared a microphone, name each turn's speaker.")
    return Frame(str(source), [*_COLUMNS, *names], rows, origins)


def holds_transcripts(path: Path, dialect: Dialect, wanted: Sequence[str] = ()) -> bool:
    """`wanted` names mark a text file as a table."""
    if path.is_dir() or path.suffix.lower() != ".txt":
        return path.is_dir() or (path.is_file() and _is_transcript(path))
    try:
        with path.open(encoding=dialect.encoding, errors="replace") as file:
            return not _is_table(file, dialect, [*dialect.spellings("text"), *wanted])
    except (OSError, UnicodeError):
        return False  # and the reader of tables says what is wrong


def opened(
    table: Table,
    dialect: Dialect,
    wanted: Sequence[str] = (),
    coded: Collection[str] | None = None,
    others: Collection[str] = (),
) -> Table:
    """Transcripts as a table in memory, and any other table as it is.

    With a task's `coded` roles, each speaker must have a role: one of these, of the `others`, a usual or a listed one.
    """
    if isinstance(table, Frame) or not holds_transcripts(table, dialect, wanted):
        return table
    return _frame(table, dialect, coded, list(map(caseless, others)))


def read_segments(table: Table, required: Sequence[str], optional: Sequence[str], dialect: Dialect) -> list[Row]:
    """The rows of a table or of transcripts, whose own columns have their plain names whatever a table's are."""
    table = opened(table, dialect)
    if isinstance(table, Frame) and table.origins:
        dialect = replace(dialect, columns={k: v for k, v in dialect.columns.items() if k not in _COLUMNS})
    return read_rows(table, required, optional, dialect)
