"""The files of a saved model: which they are, whether they are whole, and which can be shared with other models."""

import filecmp
import glob
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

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


class SavedTask(NamedTuple):
    """What tells one task's models from another's."""

    name: str
    sample: bool
    schema: Schema
    origins: tuple[str, ...]

    @classmethod
    def of(cls, manifest: Manifest) -> "SavedTask":
        return cls(manifest.task, manifest.sample, manifest.task_schema, manifest.origins)


def describer_folder(number: int) -> str:
    """The folder of the encoder of a labeller with `descriptions`."""
    return f"{ENCODER}/labeller-{number}"


def checksums(folder: Path) -> dict[str, str]:
    """The checksums of the files that loading would read. Any other file in the folder changes nothing."""
    encoders = [folder / ENCODER, *sorted(folder.glob(f"{ENCODER}/labeller-*"))]
    paths = folder / WEIGHTS, folder / HELD_OUT, *(path for encoder in encoders for path in encoder_paths(encoder))
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in paths if path.is_file()}


def require_whole(folder: Path, manifest: Manifest) -> None:
    present, expected = checksums(folder), manifest.checksums
    for name in (name for name in expected if present.get(name) != expected[name]):
        raise InputError(f"{folder / name} is missing or damaged. {REPAIR}")
    if manifest.lists_every_file:
        for name in sorted(present.keys() - expected.keys()):
            raise InputError(
                f"{folder / name} was not saved with the model, and could change its predictions. Remove it."
            )
    elif manifest.fitter is None:
        require_tokenizer_config(folder / ENCODER)


def _classes(schema: Schema) -> set[str]:
    return {name for head in schema.heads for name in head.full_names}


def _other_work(folder: Path, task: SavedTask) -> str | None:
    """What a save to this seed's folder would replace or mix with, other than this task's models, if anything."""
    visible = {path.name for path in folder.glob("[!.]*")}
    if folder.is_file() or (visible.isdisjoint((MANIFEST, WEIGHTS)) and not visible <= {*_OURS, CARD}):
        return f"{folder} exists and is not a saved model"
    for seed in sorted(folder.parent.glob("seed-*")):
        with suppress(OSError, ValueError):
            read_stored(seed / MANIFEST, "model", FORMAT)  # a later release's model is not ours to replace
        with suppress(InputError):
            saved = read_manifest(seed)
            if (saved.task, saved.sample) != (task.name, task.sample):
                return f"{seed} holds a model of another task, {saved.task}{' (synthetic sample)' * saved.sample}"
            if not _classes(saved.task_schema) <= _classes(task.schema):
                return f"{seed} holds a model with labels or codes that this task does not have"
            if saved.origins and set(saved.origins).isdisjoint(task.origins):
                return f"{seed} holds a model that has learnt from another table, or another column of gold"
    return None


def prepare_target(folder: Path, task: SavedTask, overwrite: bool) -> None:
    """Clears up after an interrupted save, and refuses a folder that holds other work than this task's models."""
    make_folder(folder.parent, "name another with --save")
    with saving_lock(folder):
        recover(real_path(folder).parent)
        recover(folder)
        if (other := _other_work(folder, task)) and not overwrite:
            raise InputError(f"{other}. Name another folder with --save, or add --overwrite, which keeps it as a .bak.")


@contextmanager
def making_room(folder: Path, task: SavedTask) -> Iterator[None]:
    """Holds the lock for a save. If other work is in the method's folder, that is first kept whole as a .bak."""
    with saving_lock(folder):
        if other := _other_work(folder, task):
            method = real_path(folder.parent)
            backup = method.rename(unused_backup(method))
            method.mkdir()
            keep_access(backup, method)
            warn(f"{other}, so {folder.parent} is kept as {backup.name}.")
        yield


def find_models(folder: Path) -> tuple[list[Path], Manifest]:
    """The seeds' folders, checked to be whole, and the manifest that they share. `folder` is a seed's or a method's."""
    for aside in stepped_aside(folder if folder.exists() else real_path(folder).parent):
        with saving_lock(aside):
            recover(aside.parent)  # a killed save had moved a model aside
    seeds = [folder] if (folder / MANIFEST).is_file() else sorted(filter(Path.is_dir, folder.glob("seed-*")))
    # A copy, such as "seed-0 copy", is not another seed.
    seeds = [path for path in seeds if not any(path.name.startswith(f"{other.name} ") for other in seeds)]
    if not seeds:
        raise InputError(f"{folder} is not a saved model. After `bench run --save DIR`, name a folder DIR/METHOD.")
    manifest = read_manifest(seeds[0])
    for seed in seeds:
        if (other := read_manifest(seed)).experiment != manifest.experiment:
            raise InputError(f"{seeds[0]} and {seed} differ in more than their seed. Name one of them, or save again.")
        require_whole(seed, other)
    return seeds, manifest


def saving_lock(folder: Path) -> FileLock:
    return lock("save", str(folder.parent.resolve()))


def finish_save(folder: Path, scratch: Path, manifest: Manifest) -> None:
    """Completes the model in `scratch`, which is about to replace `folder`."""
    manifest.write(scratch)
    _keep_users_files(folder, scratch)
    _share_encoder(scratch, manifest.checksums)


def _keep_users_files(folder: Path, scratch: Path) -> None:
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


def _share_encoder(scratch: Path, written: dict[str, str]) -> None:
    """Makes each encoder file a hard link to an equal one of a model beside it, under this method or another.

    Every folder stays complete, so it can be moved or deleted alone. Where a disk has no hard links, the copies stay.
    """
    wanted = {name: checksum for name, checksum in written.items() if name.startswith(ENCODER)}
    models = scratch.parent.parent
    # Unlike Path.glob, this passes over a folder that another program removes meanwhile.
    for other in (models / name for name in sorted(glob.glob("*/seed-*", root_dir=models))):  # noqa: PTH207
        with suppress(InputError, OSError):
            for name, checksum in wanted.items() & read_manifest(other).checksums.items():
                if file_digest(other / name) == checksum:
                    (scratch / "link").hardlink_to(other / name)
                    (scratch / "link").replace(scratch / name)
                    del wanted[name]
