"""The files that commands write for a user. A mistyped name must not cost anyone their work."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from bench.display.console import warn
from bench.exceptions import InputError
from bench.storage import make_folder, replacing

_LOOKED_AT = 2**22
"""Bytes. A PDF has its mark near its end."""
_ONCE_UNMARKED = (".md", ".markdown", ".pdf", ".png", ".svg")
_FIGURE = rb"%PDF-|\x89PNG|<\?xml[^>]*>\s*<!DOCTYPE svg"


@dataclass(frozen=True)
class Outputs:
    """What one command writes. Call `prepare` before the work, and `write` after it."""

    starts: Sequence[str] = ()
    """A pattern for how each of its files starts, read as Latin-1 and with Unix line ends."""
    once_unmarked: bool = False
    """Whether an earlier release wrote Markdown and figures with no mark, which we cannot tell from a user's."""

    def prepare(self, path: Path, overwrite: bool, flag: str = "--out") -> None:
        """Refuses a file that is not this command's to replace, and a folder that cannot be written."""
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a {'folder' if path.is_dir() else 'device or a pipe'}: name a file.")
        if not (overwrite or self._is_free(path) or self._may_be_earlier(path)):
            raise InputError(
                f"{path} exists, and this command did not write it. Name another with {flag}, or add --overwrite, "
                "which keeps it as a .bak."
            )
        make_folder(path.parent, f"name another with {flag}")

    def write(self, path: Path, content: str | bytes) -> None:
        """Whatever is there and is not this command's own is kept as a .bak, even if it came during the work."""
        self.prepare(path, overwrite=True)
        with replacing(path) as scratch:
            scratch.write_bytes(content.encode() if isinstance(content, str) else content)
            if not self._is_free(path):
                backup = path.rename(_unused_backup(path))
                warn(f"{path} may hold someone's work, so it is kept as {backup.name}.")

    def _is_free(self, path: Path) -> bool:
        """Whether nothing of a user's is there."""
        start = _start(path).removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n").decode("latin-1")
        return not start or any(re.match(pattern, start) for pattern in self.starts)

    def _may_be_earlier(self, path: Path) -> bool:
        return self.once_unmarked and (path.suffix.lower() in _ONCE_UNMARKED or bool(re.match(_FIGURE, _start(path))))


def _start(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(_LOOKED_AT)


def _unused_backup(path: Path) -> Path:
    names = (f"{path.name}.bak" if number == 1 else f"{path.name}.{number}.bak" for number in count(1))
    return next(backup for backup in map(path.with_name, names) if not os.path.lexists(backup))
