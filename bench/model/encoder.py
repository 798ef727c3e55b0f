"""An encoder as a value: its files, its extra tokens and how it is read. Weights load only when they are needed."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bench.data.documents import Segment
from bench.exceptions import InputError, is_disk_full
from bench.interrupts import stop_if_interrupted
from bench.model.backbone import Backbone, first_position
from bench.model.cpu import ENCODING_TOKENS
from bench.model.features import Vectors, cached_vectors
from bench.model.files import EncoderFiles, FilesOnDemand, tokenizer_files
from bench.model.given_vectors import GivenVectors
from bench.model.hardware import Hardware
from bench.model.packing import Indices
from bench.model.sentence_models import KEPT_READING, Reading
from bench.model.tokens import ExtraTokens, Tokenizer
from bench.settings import Settings, Value
from bench.storage import digest

_FEATURE_FORMAT = 2


def load_pretrained(auto_class: str, folder: Path) -> tuple[Any, set[str]]:
    """A model in fp32, and the names of the weights that its folder lacks. No code from the folder is run."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)  # torch.manual_seed would reseed a GPU too, for good
        model, info = getattr(transformers, auto_class).from_pretrained(
            folder,
            dtype=torch.float32,
            local_files_only=True,
            trust_remote_code=False,
            use_kernels=False,  # or training on CUDA fetches a kernel from the Hub, and runs it
            output_loading_info=True,
        )
    return model, set(info["missing_keys"])


@dataclass(frozen=True)
class Encoder:
    files: EncoderFiles | FilesOnDemand
    extra: ExtraTokens
    settings: Settings

    @property
    def prompt(self) -> str:
        """What leads each text: the setting `prefix` and a space, or else the model's own default prompt."""
        return f"{self.settings.prefix.rstrip()} " if self.settings.prefix else self.files.reading.default_prompt

    @property
    def reads_text(self) -> bool:
        """False where ready-made vectors stand in for it. It then has no weights to load, train or save."""
        return not isinstance(self.files, GivenVectors)

    def with_settings(self, **changes: Value) -> "Encoder":
        return replace(self, settings=self.settings.model_copy(update=changes))

    def load(self) -> Backbone:
        """A fresh copy on the CPU, which the caller may train."""
        if not self.reads_text:
            raise InputError("This method or profile trains the encoder, so it needs texts, not ready-made vectors.")
        reading = self.files.reading
        try:
            model, missing = load_pretrained("AutoModel", self.files.folder)
            if any("pooler" not in name for name in missing):
                raise ValueError("they are not the weights of a text encoder")
            # A saved or adapted encoder has its extra rows already.
            present = getattr(model.config, "bench_extra_tokens", None) == self.extra.words
            first = model.get_input_embeddings().num_embeddings - (len(self.extra.words) if present else 0)
            tokenizer = Tokenizer(self.files.folder, self.extra, first, self.settings, self.prompt)
        except Exception as error:  # transformers, tokenizers and safetensors each have their own
            stop_if_interrupted(error)
            if isinstance(error, MemoryError | InputError) or is_disk_full(error):
                raise
            cause = str(error).partition("\n")[0][:200]
            raise InputError(
                f"The files of the encoder '{self.files.name}' do not load: {cause}. Download or save it again."
            ) from None
        most = (getattr(model.config, "max_position_embeddings", 0) or 0) - first_position(model)
        if 0 < most < self.settings.max_tokens:
            raise InputError(f"The encoder '{self.files.name}' reads {most} tokens at most: --set max_tokens={most}.")
        if self.extra.words and not present:
            _add_rows(model, [tokenizer.word_ids(f" {words}") for words in self.extra.words])
            model.config.bench_extra_tokens = self.extra.words
        if reading != Reading():
            setattr(model.config, KEPT_READING, asdict(reading))
        backbone = Backbone(model, tokenizer, self.settings.pooling, reading.pooling)
        if self.settings.pooling == "cls" and not (backbone.packed or tokenizer.cls_last or backbone.reads_ahead()):
            raise InputError(
                f"'{self.files.name}' is a causal model: its first token sees none of the text, so pooling=cls would "
                "read nothing. Use --set pooling=mean."
            )
        return backbone

    def save(self, backbone: Backbone, folder: Path) -> None:
        """Writes `backbone`, a trained copy of this encoder, as a Hugging Face folder."""
        backbone.model.save_pretrained(folder)
        for path in tokenizer_files(self.files.folder):
            shutil.copyfile(path, folder / path.name)

    @cached_property
    def width(self) -> int:
        """The width of a frozen vector."""
        return int(self.vectors([Segment("")]).shape[1])

    @cached_property
    def layer_width(self) -> int:
        """The width of the last layer's part of a frozen vector, which is its end."""
        joins_layers = self.settings.pooling in ("last_four", "all_layers")
        return (self.with_settings(pooling="mean") if joins_layers else self).width

    def token_counts(self, segments: Sequence[Segment]) -> Indices:
        """[N, 2]: the tokens of each segment that are read, and all of them."""
        return Tokenizer(self.files.folder, self.extra, 0, self.settings, self.prompt).counts(segments)

    @cached_property
    def _frozen(self) -> Backbone:
        hardware = Hardware.detect(self.settings)
        return self.load().in_int8() if hardware.int8 else self.load().to(hardware.device).frozen(hardware.bf16)

    def encode(self, segments: Sequence[Segment]) -> Vectors:
        """Frozen vectors [N, width], past the cache."""
        if isinstance(self.files, GivenVectors):
            return self.files.of(segments)
        hardware = Hardware.detect(self.settings)
        backbone = self._frozen
        on_cpu = backbone.device.type == "cpu" and not self.settings.token_budget
        budget = ENCODING_TOKENS if on_cpu else hardware.token_budget
        vectors = backbone.encode(backbone.tokenizer(segments), budget, hardware.autocast)
        return np.ascontiguousarray(vectors.cpu().numpy())

    def vectors(self, segments: Sequence[Segment]) -> Vectors:
        """Frozen vectors [N, width], from the cache where they are in it."""
        if isinstance(self.files, GivenVectors):
            return self.files.of(segments)
        hardware = Hardware.detect(self.settings)
        space = digest(
            _FEATURE_FORMAT,
            self.files.revision,
            dict(self.extra.speakers),
            dict(self.extra.markers),
            self.settings.pooling,
            self.settings.max_tokens,
            self.settings.long_segments,
            "int8" if hardware.int8 else hardware.bf16,
            *[self.prompt] * bool(self.prompt),
        )
        return cached_vectors(space, segments, self.encode)


def _add_rows(model: Any, related: list[list[int]]) -> None:
    old = model.get_input_embeddings().weight.detach()
    with torch.random.fork_rng(devices=[]):
        model.resize_token_embeddings(len(old) + len(related), mean_resizing=False)
    rows = [old[ids].mean(0) if ids else old.mean(0) for ids in related]
    model.get_input_embeddings().weight.data[len(old) :] = torch.stack(rows)
