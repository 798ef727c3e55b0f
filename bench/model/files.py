"""An encoder's folder: which of its files count, and their digest."""

import json
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bench.exceptions import InputError
from bench.storage import digest, file_digest

WEIGHTS, ENCODER = "weights.safetensors", "encoder"
"""In a saved model's folder: its arrays, and its encoder's folder."""
SAFETENSORS = ("model.safetensors", "model-*-of-*.safetensors")
PICKLES = ("pytorch_model.bin", "pytorch_model-*-of-*.bin")
CONFIGS = ("config.json", "*.index.json")
VOCABULARIES = ("tokenizer.json", "vocab.txt", "vocab.json", "*.model", "*.spm")
OTHERS = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "merges.txt",
    "bpe.codes",
    "dict.txt",
    "entity_vocab.json",
    "word_shape.json",
    "word_pronunciation.json",
    "emoji.json",
    "normalizer.json",
    "byte_maps.json",
)
SENTENCE_MODEL = ("modules.json", "config_sentence_transformers.json", "*_Pooling/config.json")
"""Only a labeller with `descriptions` reads these, so they are no part of an encoder's digest."""


@dataclass(frozen=True)
class EncoderFiles:
    name: str
    """Fit for a record: of a folder, only its last part."""
    folder: Path
    revision: str
    """A digest of the files, so it is the same wherever they lie."""

    @property
    def commit(self) -> str | None:
        """The Hugging Face commit, where the files lie in its cache."""
        return self.folder.name if re.fullmatch("[0-9a-f]{40}", self.folder.name) else None


@dataclass(eq=False)
class FilesOnDemand:
    """For a method that may never ask for an encoder: it is found, or downloaded, only when it is first used."""

    name: str
    find: Callable[[], EncoderFiles]
    used: EncoderFiles | None = None

    def _found(self) -> EncoderFiles:
        self.used = self.used or self.find()
        return self.used

    @property
    def folder(self) -> Path:
        return self._found().folder

    @property
    def revision(self) -> str:
        return self._found().revision


def _matching(folder: Path, *patterns: str) -> list[Path]:
    return sorted({path for pattern in patterns for path in folder.glob(pattern) if path.name[0] != "."})


def encoder_paths(folder: Path) -> list[Path]:
    """The files that loading reads."""
    weights = _matching(folder, *SAFETENSORS) or _matching(folder, *PICKLES)
    return weights + _matching(folder, *CONFIGS) + tokenizer_files(folder)


def tokenizer_files(folder: Path) -> list[Path]:
    return _matching(folder, *VOCABULARIES, *OTHERS)


def lacks(folder: Path) -> str | None:
    parts = {"config.json": ("config.json",), "weights": (*SAFETENSORS, *PICKLES), "tokenizer files": VOCABULARIES}
    return next((part for part, patterns in parts.items() if not _matching(folder, *patterns)), None)


def _require_encoder(folder: Path, name: str) -> None:
    with suppress(ValueError, AttributeError):  # loading says what is wrong with a damaged one
        if json.loads((folder / "config.json").read_bytes()).get("is_encoder_decoder"):
            raise InputError(f"'{name}' is an encoder-decoder model. Name a text encoder, such as roberta-base.")


def in_folder(folder: Path, name: str | None = None) -> EncoderFiles:
    if lacking := lacks(folder):
        raise InputError(f"The encoder in {folder} has no {lacking}. Save both its model and its tokenizer there.")
    _require_encoder(folder, name or folder.resolve().name)
    contents = [(path.name, file_digest(path)) for path in encoder_paths(folder)]
    return EncoderFiles(name or folder.resolve().name, folder, digest(contents))


def copy_files(files: EncoderFiles, folder: Path) -> None:
    folder.mkdir(parents=True)
    for path in (*encoder_paths(files.folder), *_matching(files.folder, *SENTENCE_MODEL)):
        target = folder / path.relative_to(files.folder)
        target.parent.mkdir(exist_ok=True)
        shutil.copyfile(path, target)
