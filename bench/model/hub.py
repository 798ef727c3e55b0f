"""Finds an encoder's files: a folder, the data folder's models/, the Hugging Face cache, and only then the network."""

import fnmatch
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from bench.data.sources import DataFolder
from bench.display.console import say, warn
from bench.exceptions import InputError, causes, is_disk_full
from bench.interrupts import stop_if_interrupted
from bench.model.files import OTHERS, PICKLES, SAFETENSORS, SENTENCE_MODEL, EncoderFiles, copy_files, in_folder, lacks
from bench.storage import replacing

_ALIASES = {"all-MiniLM-L6-v2": "sentence-transformers/all-MiniLM-L6-v2"}
_PINS = {
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "bert-base-uncased": "86b5e0934494bd15c9632b12f734a8a67f723594",
    "roberta-base": "e2da8e2f811d1448a5b465c236feacd80ffbac7b",
}
"""The commits of the profiles' encoders."""


def _short(name: str) -> str:
    repository, at, revision = name.partition("@")
    return next((alias for alias, full in _ALIASES.items() if repository == full), repository) + at + revision


def encoder_name(setting: str) -> str:
    """What a record calls the encoder that a setting names."""
    path = Path(setting).expanduser()
    return path.resolve().name if path.is_dir() or path.is_absolute() or setting.startswith(".") else _short(setting)


def _place(models: Path, name: str) -> Path:
    return models / _short(name).replace("/", "--")


def locate(name: str, data: DataFolder, as_sentence_model: bool = False) -> EncoderFiles:
    if Path(name).expanduser().is_dir():
        return in_folder(Path(name).expanduser())
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?(@\w[\w./-]*)?", name):
        raise InputError(f"Unknown encoder '{name}': there is no such folder. Check the path.")
    for place in data.places:
        if _place(place / "models", name).is_dir():
            return in_folder(_place(place / "models", name), _short(name))
    folder = _from_hub(name)
    _fetch_sentence_files(name, folder, "the labeller's `encoder`" if as_sentence_model else "--encoder")
    return in_folder(folder, _short(name))


def _fetch_sentence_files(name: str, folder: Path, key: str) -> None:
    """Adds the sentence-transformers files to a snapshot, since transformers alone does not download them.

    The hub's cache records in `.no_exist` which files a commit lacks, so a model is asked about only once.
    """
    import huggingface_hub as hub

    repository = _ALIASES.get(name.partition("@")[0], name.partition("@")[0])
    absent, declaring = folder.parents[1] / ".no_exist" / folder.name, SENTENCE_MODEL[:2]
    is_known = all((folder / file).is_file() or (absent / file).is_file() for file in declaring)
    if is_known or (absent / "modules.json").is_file() or repository in _PINS:  # those have no prompt, and pool by mean
        return
    hub.utils.disable_progress_bars()  # type: ignore[attr-defined]
    try:
        listed = hub.list_repo_files(repository, revision=folder.name)
        for file in (file for pattern in reversed(SENTENCE_MODEL) for file in fnmatch.filter(listed, pattern)):
            hub.hf_hub_download(repository, file, revision=folder.name)
    except Exception as error:  # the hub's HTTP client, and so its exceptions, change between versions
        stop_if_interrupted(error)
        raise InputError(
            f"This machine has the weights of '{name}', but not the files that say whether it needs a prompt and how "
            f"it pools its tokens, and could not fetch them from huggingface.co. Run this once with a network, or "
            f"name a folder with the whole model in {key}. If it is no sentence-transformers model, that is {folder}."
        ) from None
    with suppress(OSError):  # with a read-only cache, each run asks again
        for file in set(declaring).difference(listed):
            absent.mkdir(parents=True, exist_ok=True)
            (absent / file).touch()


def _cached(repository: str, revision: str | None) -> Path | None:
    import huggingface_hub as hub

    config = hub.try_to_load_from_cache(repository, "config.json", revision=revision)
    return Path(config).parent if isinstance(config, str) and not lacks(Path(config).parent) else None


def _why_not_downloaded(name: str, error: Exception) -> str:
    from huggingface_hub import constants, errors

    if is_disk_full(error):
        return f"The disk is full: no space left for '{name}' in {constants.HF_HUB_CACHE}. Free some, or move HF_HOME."
    if isinstance(error, PermissionError):
        return f"Cannot write '{name}' in {constants.HF_HUB_CACHE}. Set HF_HOME to a folder that you can write."
    if any(isinstance(cause, errors.GatedRepoError) for cause in causes(error)):
        return f"The encoder '{name}' is gated. Accept its terms on huggingface.co, then sign in with `hf auth login`."
    if isinstance(error, errors.RevisionNotFoundError):
        return f"Unknown encoder '{name}': huggingface.co has that model, but no such revision of it."
    responses = (getattr(cause, "response", None) for cause in causes(error))
    status = next((response.status_code for response in responses if response is not None), None)
    if status in (401, 404):  # to someone who is not signed in, the hub answers 401 for a model that does not exist
        return (
            f"Unknown encoder '{name}': it is not a folder, and huggingface.co has no such model. Check the name, "
            "which is usually OWNER/MODEL. For a private model, sign in with `hf auth login`."
        )
    cause = f"huggingface.co does not serve it (HTTP {status})" if status else "there is no network to download it"
    return (
        f"Unknown encoder '{name}': it is not a folder, it is not on this machine, and {cause}. Check the name, or "
        "run `bench data fetch` on a connected machine and carry its folder here."
    )


def _from_hub(name: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub as hub

    repository, _, named = name.partition("@")
    repository = _ALIASES.get(repository, repository)
    revision = named or _PINS.get(repository)
    if folder := _cached(repository, revision):
        return folder
    if not named and (folder := _cached(repository, None)):
        _warn_of_commit(name, folder.name, revision)
        return folder
    hub.utils.disable_progress_bars()  # type: ignore[attr-defined]
    try:
        listed = hub.list_repo_files(repository, revision=revision)
        weights = SAFETENSORS if any(fnmatch.filter(listed, pattern) for pattern in SAFETENSORS) else PICKLES
        say(f"Downloading the encoder {repository} from huggingface.co.")
        return Path(hub.snapshot_download(repository, revision=revision, allow_patterns=[*weights, *OTHERS]))
    except Exception as error:  # the hub's HTTP client, and so its exceptions, change between versions
        stop_if_interrupted(error)
        raise InputError(_why_not_downloaded(name, error)) from None


@cache
def _warn_of_commit(name: str, commit: str, pinned: str | None) -> None:
    """Warns once, and does not refuse: a machine with no network must still be able to run."""
    warn(f"This machine has {name} at commit {commit[:8]}, not the pinned one. To get that: --encoder {name}@{pinned}")


def copy_into(data: Path, name: str, files: EncoderFiles) -> Path:
    """Puts an encoder where `locate` finds it in a data folder."""
    target = _place(data / "models", files.name if Path(name).is_dir() else name)
    if target.exists() and (lacks(target) or in_folder(target).revision != files.revision):
        raise InputError(f"{target} holds something else than this encoder. Move it, or name another with --data.")
    if not target.exists():
        with replacing(target) as scratch:
            copy_files(files, scratch)
    return target
