"""The files of a saved model: which they are, whether they are whole, and which can be shared with other models."""

import shutil
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from bench.display.console import warn
from bench.exceptions import InputError
from bench.model.files import encoder_paths
from bench.records.held_out import HELD_OUT
from bench.records.manifest import FORMAT, MANIFEST, REPAIR, Manifest, read_manifest
from bench.records.versions import read_stored
from bench.storage import file_digest, lock, make_folder, recover, stepped_aside

WEIGHTS = "weights.safetensors"
ENCODER = "encoder"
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
    if manifest.format > 1:
        for name in sorted(found.keys() - expected.keys()):
            raise InputError(
                f"{folder / name} was not saved with the model, and could change its predictions. Remove it."
            )
    elif manifest.fitter is None and f"{ENCODER}/tokenizer_config.json" not in found:
        warn(
            f"{folder / ENCODER} has no tokenizer_config.json, and a model of format 1 does not list its tokenizer's "
            "files. If that one was lost, the predictions are wrong: copy the model again."
        )


def prepare_target(folder: Path) -> None:
    """Refuses a folder that holds something else than a model, and clears up after an interrupted save."""
    make_folder(folder.parent, "name another with --save")
    with saving_lock(folder):
        recover(folder.parent)
        recover(folder)
    visible = [path.name for path in folder.glob("[!.]*")]
    if folder.is_file() or (
        visible and MANIFEST not in visible and WEIGHTS not in visible and not set(visible) <= set(_OURS)
    ):
        raise InputError(f"{folder} exists and is not a saved model. Move it, or name another folder with --save.")
    with suppress(OSError, ValueError):
        read_stored(folder / MANIFEST, "model", FORMAT)  # a later release's model is not ours to replace


def restore_models(folder: Path) -> None:
    """Puts back a model that a killed save had moved aside. `folder` is one seed's, or a method's."""
    for aside in stepped_aside(folder) if folder.exists() else stepped_aside(folder.parent):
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


def keep_strays(folder: Path, scratch: Path) -> None:
    """A user's own files in a model's folder outlive a new save."""
    for path in folder.glob("*"):
        if path.name in _OURS:
            continue
        if path.is_dir() and not path.is_symlink():
            shutil.copytree(path, scratch / path.name, symlinks=True)
        else:
            shutil.copy2(path, scratch / path.name, follow_symlinks=False)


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
