"""The files of a saved model: which they are, whether they are whole, and which can be shared with other models."""

import filecmp
import shutil
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from bench.data.schema import Schema
from bench.display.console import warn
from bench.display.outputs import unused_backup
from bench.exceptions import InputError
from bench.model.files import ENCODER, WEIGHTS, encoder_paths
from bench.records.held_out import HELD_OUT
from bench.records.manifest import FORMAT, MANIFEST, REPAIR, Manifest, read_manifest
from bench.records.upgrades.models import require_tokenizer_config
from bench.records.versions import read_stored
from bench.storage import file_digest, keep_access, lock, make_folder, real_path, recover, stepped_aside

CARD = "MODEL_CARD.md"
_OURS = (MANIFEST, WEIGHTS, ENCODER, HELD_OUT)


def describer_folder(number: int) -> str:
    """Of the encoder of a labeller with `descriptions`."""
    return f"{ENCODER}/labeller-{number}"


def checksums(folder: Path) -> dict[str, str]:
    """Of the files that loading would read. Any other file in the folder changes nothing."""
    encoders = [folder / ENCODER, *sorted(folder.glob(f"{ENCODER}/labeller-*"))]
    paths = filter(
        Path.is_file, [folder / WEIGHTS, folder / HELD_OUT, *(path for own in encoders for path in encoder_paths(own))]
    )
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in paths}


def require_whole(folder: Path, manifest: Manifest) -> None:
    found, expected = checksums(folder), manifest.checksums
    for name in (name for name in expected if found.get(name) != expected[name]):
        raise InputError(f"{folder / name} is missing or damaged. {REPAIR}")
    if manifest.lists_every_file:
        for name in sorted(found.keys() - expected.keys()):
            raise InputError(
                f"{folder / name} was not saved with the model, and could change its predictions. Remove it."
            )
    elif manifest.fitter is None:
        require_tokenizer_config(folder / ENCODER)


def _other_work(folder: Path, task: str, sample: bool, schema: Schema) -> str | None:
    """What a save to this seed's folder would replace or mix with, other than this task's models, if anything."""
    visible = {path.name for path in folder.glob("[!.]*")}
    if folder.is_file() or (visible.isdisjoint((MANIFEST, WEIGHTS)) and not visible <= {*_OURS, CARD}):
        return f"{folder} exists and is not a saved model"
    for seed in sorted(folder.parent.glob("seed-*")):
        with suppress(OSError, ValueError):
            read_stored(seed / MANIFEST, "model", FORMAT)  # a later release's model is not ours to replace
        with suppress(InputError):
            saved = read_manifest(seed)
            if (saved.task, saved.sample) != (task, sample):
                return f"{seed} holds a model of another task, {saved.task}{' (synthetic sample)' * saved.sample}"
            if not {*saved.task_schema.labels, *saved.task_schema.codes} <= {*schema.labels, *schema.codes}:
                return f"{seed} holds a model with labels or codes that this task does not have"
    return None


def prepare_target(folder: Path, task: str, sample: bool, schema: Schema, overwrite: bool) -> None:
    """Clears up after an interrupted save, and refuses a folder that holds other work than this task's models."""
    make_folder(folder.parent, "name another with --save")
    with saving_lock(folder):
        recover(real_path(folder).parent)
        recover(folder)
        if (other := _other_work(folder, task, sample, schema)) and not overwrite:
            raise InputError(f"{other}. Name another folder with --save, or add --overwrite, which keeps it as a .bak.")


def set_other_work_aside(folder: Path, task: str, sample: bool, schema: Schema) -> None:
    """Keeps the method's whole folder as a .bak, if other work is in it. The caller holds `saving_lock`."""
    if other := _other_work(folder, task, sample, schema):
        method = real_path(folder.parent)
        backup = method.rename(unused_backup(method))
        method.mkdir()
        keep_access(backup, method)
        warn(f"{other}, so {folder.parent} is kept as {backup.name}.")


def restore_models(folder: Path) -> None:
    """Puts back a model that a killed save had moved aside. `folder` is one seed's, or a method's."""
    for aside in stepped_aside(folder) if folder.exists() else stepped_aside(real_path(folder).parent):
        try:
            with saving_lock(aside):
                recover(aside.parent)
        except OSError as error:
            raise InputError(
                f"A save in {aside.parent} was interrupted, and cannot be cleared up ({error.strerror}). "
                f"Copy that folder to where you can write, or name the earlier model, which is whole: {aside}"
            ) from None


def saving_lock(folder: Path) -> FileLock:
    return lock("save", str(folder.parent.resolve()))


def keep_users_files(folder: Path, scratch: Path) -> None:
    """Carries into a new save all that the old model's checksums do not vouch for, and the modes of the rest.

    A file that the new model has too, or would read, is kept as a .bak.
    """
    present, written, displaced = checksums(folder), {}, []
    with suppress(InputError):
        written = {**read_manifest(folder).checksums, MANIFEST: ""}
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        successor, is_users = scratch / name, written.get(name) != present.get(name, "")
        if path.is_dir() and not path.is_symlink():
            successor.mkdir(exist_ok=True)
        if successor.exists():
            keep_access(path, successor)
            if is_users and path.is_file() and not filecmp.cmp(path, successor, shallow=False):
                displaced.append(name)
        elif is_users and name in present:
            displaced.append(name)
        elif is_users:
            shutil.copy2(path, successor, follow_symlinks=False)
    for name in displaced:
        shutil.copy2(folder / name, backup := unused_backup(scratch / name))
        warn(f"{folder / name} may hold someone's work, so it is kept as {backup.name}.")


def share_encoder(scratch: Path, own: dict[str, str]) -> None:
    """Makes each encoder file a hard link to an equal one of a model beside it, under this method or another.

    Every folder stays complete, so it can be moved or deleted alone. Where a disk has no hard links, the copies stay.
    """
    wanted = {name: checksum for name, checksum in own.items() if name.startswith(ENCODER)}
    for other in sorted(scratch.parent.parent.glob("*/seed-*")):
        with suppress(InputError, OSError):
            for name, checksum in wanted.items() & read_manifest(other).checksums.items():
                if file_digest(other / name) == checksum:
                    (scratch / "link").hardlink_to(other / name)
                    (scratch / "link").replace(scratch / name)
                    del wanted[name]
