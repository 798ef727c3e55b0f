"""The one rule for users' files: a command replaces a file only if it wrote it, and nobody has changed it since."""

import hashlib
import os
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from bench.display.console import warn
from bench.exceptions import InputError
from bench.storage import cache_folder, digest, file_digest, keep_access, lock, make_folder, real_path, write_whole


@dataclass(frozen=True)
class Outputs:
    """The files of one kind that commands write. Call `prepare` before the work, and `write` after it."""

    kind: str | None = None
    """None is for drafts and sheets. They may be in use with no edit, so they are the user's once they are written."""
    published: Collection[str] = ()
    """The receipts of files that were written on another machine."""

    def receipt(self, path: Path, checksum: str) -> str:
        """A digest of a file's name and content. The cache has an empty file of this name for each that was written."""
        return digest(self.kind, real_path(path).name, checksum)

    def prepare(self, path: Path, overwrite: bool, flag: str = "--out", content: str | bytes | None = None) -> None:
        """Refuses a file of the user's, unless it holds `content` already, and a folder that cannot be written."""
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a {'folder' if path.is_dir() else 'device or a pipe'}: name a file.")
        if not overwrite and self._is_users(path, content):
            why = ", and this command did not write it, or it has been changed since" if self.kind else ""
            fix = f"Name another with {flag}, or add --overwrite, which keeps it as a .bak."
            raise InputError(f"{path} exists{why}. {fix}")
        make_folder(real_path(path).parent, f"name another with {flag}")

    def write(self, path: Path, content: str | bytes) -> None:
        """Writes the file. One of the user's is kept as a .bak, even if it came during the work."""
        self.prepare(path, overwrite=True)
        target = real_path(path)
        with lock("output", str(target)):
            if self._is_users(target, content):
                (backup := unused_backup(target)).touch()
                keep_access(target, backup)
                shutil.copy2(target, backup)
                warn(f"{path} may hold someone's work, so it is kept as {backup.name}.")
            if self.kind:
                (cache_folder("written") / self.receipt(target, _checksum(content))).touch()
            write_whole(target, _encoded(content))

    def _is_users(self, path: Path, content: str | bytes | None) -> bool:
        if not path.is_file() or not path.stat().st_size:
            return False
        checksum = file_digest(path)
        if content is not None and checksum == _checksum(content):
            return False
        receipt = self.receipt(path, checksum)
        return not (receipt in self.published or (cache_folder("written") / receipt).exists())


def _encoded(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def _checksum(content: str | bytes) -> str:
    return hashlib.sha256(_encoded(content)).hexdigest()


def unused_backup(path: Path) -> Path:
    """NAME.bak or, where that is taken, NAME.2.bak and so on."""
    names = (f"{path.name}.bak" if number == 1 else f"{path.name}.{number}.bak" for number in count(1))
    return next(backup for backup in map(path.with_name, names) if not os.path.lexists(backup))
