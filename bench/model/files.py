"""An encoder's folder: which of its files count, and their digest."""

import json
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from bench.exceptions import InputError
from bench.model.sentence_models import KEPT_READING, Reading, declared_reading
from bench.storage import digest, file_digest

WEIGHTS, ENCODER = "weights.safetensors", "encoder"
"""In a saved model's folder: its arrays, and its encoder's folder."""
SAFETENSORS = ("model.safetensors", "model-*-of-*.safetensors")
PICKLES = ("pytorch_model.bin", "pytorch_model-*-of-*.bin")
_CONFIGS = ("config.json", "*.index.json")
_VOCABULARIES = ("tokenizer.json", "vocab.txt", "vocab.json", "*.model", "*.spm")
_OF_TOKENIZERS = (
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
"""An encoder's digest has what these files declare, and only where that differs from a plain encoder."""
OTHERS = (*_CONFIGS, *_VOCABULARIES, *_OF_TOKENIZERS, *SENTENCE_MODEL)
"""All the files to download, other than the weights."""


@dataclass(frozen=True)
class EncoderFiles:
    name: str
    """The name for a record: of a folder, only its last part."""
    folder: Path
    revision: str
    """A digest of the files, so it is the same wherever they lie."""
    reading: Reading = field(default_factory=Reading)

    @property
    def commit(self) -> str | None:
        """The Hugging Face commit, where the files lie in its cache."""
        return self.folder.name if re.fullmatch("[0-9a-f]{40}", self.folder.name) else None


@dataclass(eq=False)
class FilesOnDemand:
    """An encoder's files, located or downloaded on first use, for a method that may never ask for them."""

    name: str
    find: Callable[[], EncoderFiles]
    used: EncoderFiles | None = None

    def _files(self) -> EncoderFiles:
        self.used = self.used or self.find()
        return self.used

    @property
    def folder(self) -> Path:
        return self._files().folder

    @property
    def revision(self) -> str:
        return self._files().revision

    @property
    def reading(self) -> Reading:
        return self._files().reading


def _matching(folder: Path, *patterns: str) -> list[Path]:
    return sorted({path for pattern in patterns for path in folder.glob(pattern) if path.name[0] != "."})


def encoder_paths(folder: Path) -> list[Path]:
    """The files that loading reads."""
    weights = _matching(folder, *SAFETENSORS) or _matching(folder, *PICKLES)
    return weights + _matching(folder, *_CONFIGS) + tokenizer_files(folder)


def tokenizer_files(folder: Path) -> list[Path]:
    return _matching(folder, *_VOCABULARIES, *_OF_TOKENIZERS)


def lacks(folder: Path) -> str | None:
    parts = {"config.json": ("config.json",), "weights": (*SAFETENSORS, *PICKLES), "tokenizer files": _VOCABULARIES}
    return next((part for part, patterns in parts.items() if not _matching(folder, *patterns)), None)


def _config(folder: Path) -> dict[str, Any]:
    with suppress(ValueError, TypeError):  # loading says what is wrong with a damaged one
        return dict(json.loads((folder / "config.json").read_bytes()))
    return {}


def in_folder(folder: Path, name: str | None = None) -> EncoderFiles:
    if lacking := lacks(folder):
        raise InputError(f"The encoder in {folder} has no {lacking}. Save both its model and its tokenizer there.")
    name, config = name or folder.resolve().name, _config(folder)
    if config.get("is_encoder_decoder"):
        raise InputError(f"'{name}' is an encoder-decoder model. Name a text encoder, such as roberta-base.")
    reading = Reading(**config[KEPT_READING]) if KEPT_READING in config else declared_reading(folder, name)
    contents = [(path.name, file_digest(path)) for path in encoder_paths(folder)]
    return EncoderFiles(name, folder, digest(contents, *[asdict(reading)] * (reading != Reading())), reading)


def copy_files(files: EncoderFiles, folder: Path) -> None:
    folder.mkdir(parents=True)
    for path in (*encoder_paths(files.folder), *_matching(files.folder, *SENTENCE_MODEL)):
        target = folder / path.relative_to(files.folder)
        target.parent.mkdir(exist_ok=True)
        shutil.copyfile(path, target)
