"""Content digests, atomic writes, locks and the private cache folder."""

import errno
import hashlib
import json
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from bench.exceptions import InputError, is_disk_full

_REPLACED = ".being-replaced"
_as_json = json.JSONEncoder(sort_keys=True).encode


def digest(*parts: object) -> str:
    """A name for JSON-like values that is the same on every machine and Python version."""
    return hashlib.sha256(_as_json(parts).encode()).hexdigest()[:16]


def derive_seed(*parts: object) -> int:
    """A seed that depends on nothing but its parts, such as (seed, purpose, epoch, position)."""
    return int(digest(*parts), 16) >> 1


_file_digests: dict[tuple[int, ...], str] = {}
_SETTLED_NANOSECONDS = 10**8


def file_digest(path: Path) -> str:
    """A file's SHA-256. A file is read once while it stays unchanged, however many hard links it has."""
    status = path.stat()
    state = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    if state in _file_digests:
        return _file_digests[state]
    with path.open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    # A file that was written a moment ago could change again within the same tick of the disk's clock.
    if status.st_ino and time.time_ns() - status.st_ctime_ns > _SETTLED_NANOSECONDS:
        _file_digests[state] = checksum
    return checksum


def cache_folder(*parts: str) -> Path:
    root = Path(os.environ.get("BENCH_CACHE") or user_cache_path("weaksup-bench"))
    make_folder(root, "set BENCH_CACHE to a folder that you can write", mode=0o700)
    # The root may be a folder that others can read, so each kind of entry is private in itself.
    (root / parts[0]).mkdir(mode=0o700, exist_ok=True)
    folder = root.joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def make_folder(folder: Path, fix: str = "choose another folder", mode: int = 0o777) -> None:
    try:
        folder.mkdir(mode=mode, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder} ({error.strerror}): {fix}.") from None
    if not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write in {folder}: {fix}.")


def lock(*name: object) -> FileLock:
    """A lock between processes, which the system releases if its holder is killed."""
    return FileLock(cache_folder("locks") / digest(*name))


def real_path(path: Path) -> Path:
    """The path that a write must go to, so that a symbolic link stays one."""
    return Path(os.path.realpath(path))


def keep_access(old: Path, new: Path) -> None:
    """Gives `new` the group and the mode of `old`, if that exists."""
    if old.exists():
        with suppress(PermissionError, AttributeError):  # we are not in that group, or Windows has none
            shutil.chown(new, group=old.stat().st_gid)
        with suppress(PermissionError):  # some disks have no modes
            shutil.copymode(old, new)


@contextmanager
def _naming_full_disk(path: Path) -> Iterator[None]:
    """A failed write names no file, or only the scratch one."""
    try:
        yield
    except Exception as error:
        if is_disk_full(error):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path)) from error
        raise


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path beside `path`, for a file or a folder, which takes its place only once it is whole.

    No system call on every disk swaps two folders. So the old one steps aside whole, and `recover` finds it there.
    """
    target = real_path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = _scratch(target)
    try:
        with _naming_full_disk(path):
            yield scratch
            keep_access(target, scratch)
            if scratch.is_dir():
                _swap(scratch, target)
            else:
                scratch.replace(target)
    finally:
        _remove(scratch)


def write_whole(path: Path, content: bytes) -> None:
    """Writes a file that has no name until it is whole, so that a kill leaves no stray copy of a user's data.

    Only Linux has such files, and not on every disk. Elsewhere a kill can leave the visible scratch of `replacing`.
    """
    with _naming_full_disk(path):
        if path.exists() and path.stat().st_nlink > 1:
            path.write_bytes(content)  # a new file would part it from its other names
            return
        try:
            descriptor = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o666)
        except (AttributeError, OSError):
            with replacing(path) as scratch, scratch.open("wb") as file:
                keep_access(path, scratch)
                file.write(content)
            return
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            keep_access(path, unnamed := Path(f"/proc/self/fd/{descriptor}"))
            path.unlink(missing_ok=True)
            os.link(unnamed, path, src_dir_fd=descriptor)  # only with a descriptor does Python follow the link


def _scratch(path: Path) -> Path:
    """A visible name: whoever copies or shares the folder must see what a kill has left in it."""
    return path.with_name(f"unfinished-{uuid.uuid4().hex}")


def _aside(path: Path) -> Path:
    return path.with_name(f".{path.name}{_REPLACED}")


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _swap(scratch: Path, path: Path) -> None:
    _settle(path)
    try:
        if path.is_dir():
            path.rename(_aside(path))
        scratch.replace(path)
    finally:
        _settle(path)


def _settle(path: Path) -> None:
    """A folder that stepped aside comes back, unless its successor is in place."""
    aside = _aside(path)
    if not aside.is_dir():
        return
    if path.exists():
        _remove(aside.rename(_scratch(path)))  # renamed first, so that half of it can never come back
    else:
        aside.rename(path)


def stepped_aside(folder: Path) -> list[Path]:
    """The whole folders in here that were being replaced when a command was killed, or are being replaced now."""
    return sorted(filter(Path.is_dir, folder.glob(f".*{_REPLACED}")))


def recover(folder: Path) -> None:
    """Clears up after a killed `replacing` in here. The caller's lock must keep out a running one."""
    for aside in stepped_aside(folder):
        _settle(folder / aside.name.removeprefix(".").removesuffix(_REPLACED))
    for path in folder.glob("*"):
        if re.fullmatch(r"unfinished-[0-9a-f]{32}|\.[0-9a-f]{32}\.partial", path.name):  # 0.3.0 left the second
            _remove(path)


def write_text(path: Path, text: str) -> None:
    make_folder(path.parent)
    with replacing(path) as scratch:
        scratch.write_bytes(text.encode())
