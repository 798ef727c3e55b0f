"""Asks for the roles of the people who speak in transcripts, in a table that the user fills in."""

from collections import Counter
from pathlib import Path

from bench.data.drafts.draft import Draft
from bench.data.tables.transcripts import OTHERS, SPEAKERS, side_table
from bench.data.tables.turns import NUMBERED, ROLES
from bench.display.csv_files import csv_text

_WORDS_SHOWN = 12


def ask_about_speakers(draft: Draft, source: Path) -> tuple[Path, str] | None:
    """The file to write and its content, if codes need roles that nothing gives yet. Its mark tells Excel of UTF-8."""
    folder, said = source if source.is_dir() else source.parent, dict[tuple[str, str], list[str]]()
    documents, speakers, texts = (draft.columns[name].cells for name in ("document", "role", "text"))
    if not draft.codes or side_table(folder, SPEAKERS):
        return None
    if all(map(ROLES.fullmatch, set(speakers))):
        draft.notes.append(
            f"The roles are: {', '.join(dict.fromkeys(speakers))}. If some are one role, say so in {SPEAKERS}.csv."
        )
        return None
    for document, speaker, text in zip(documents, speakers, texts, strict=True):
        words = said.setdefault((speaker, document if NUMBERED.fullmatch(speaker) else ""), [])
        words += text.split()[: _WORDS_SHOWN - len(words)]
    sessions = Counter(speaker for speaker, _ in set(zip(speakers, documents, strict=True)))
    rows = [
        (
            speaker,
            speaker if len(speaker) > 1 and ROLES.fullmatch(speaker) else "",
            document,
            " ".join(said[speaker, document]),
        )
        for speaker, document in sorted(said, key=lambda key: 0 if key[1] else -sessions[key[0]])
    ]
    target = folder / f"{SPEAKERS}.csv"
    draft.notes.append(
        f"Give each speaker a role in {target}. Those with the most sessions come first, and a row for the speaker "
        f"{OTHERS} serves all whose role is left empty."
    )
    return target, "\ufeff" + csv_text([("speaker", "role", "document", "first words"), *rows])
