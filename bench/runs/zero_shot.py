"""The votes of labellers that have `descriptions`. They need an encoder, so they are cast only when they are read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bench.data.documents import Document, Segment
from bench.data.labellers import Labeller, with_votes
from bench.data.rule_votes import whole_text
from bench.data.sources import DataFolder
from bench.exceptions import InputError
from bench.model.files import EncoderFiles
from bench.model.hub import locate
from bench.model.sentence_models import Reading
from bench.settings import Settings, pick


@dataclass(frozen=True)
class Describer:
    """A labeller's encoder, and how it is read."""

    files: EncoderFiles
    reading: Reading


def described(labellers: Mapping[str, Labeller]) -> dict[str, Labeller]:
    return {name: labeller for name, labeller in labellers.items() if labeller.descriptions}


def describers_of(
    labellers: Mapping[str, Labeller], data: DataFolder, stand_in: EncoderFiles | None = None
) -> dict[str, Describer]:
    """The encoders of the labellers that have descriptions. A `stand_in` replaces them all."""
    describers = {}
    for name, labeller in described(labellers).items():
        try:
            files = stand_in or locate(labeller.encoder, data, as_sentence_model=True)
            describers[name] = Describer(files, files.reading)
        except InputError as error:
            raise InputError(f"The labeller '{name}' cannot vote without its `encoder`. {error}") from None
    return describers


def zero_shot_votes(
    documents: Sequence[Document],
    labellers: Mapping[str, Labeller],
    describers: Mapping[str, Describer],
    cached: bool = True,
) -> dict[str, list[str | None]]:
    """For each of the `describers`, the label whose description is nearest each document. An empty one gets none."""
    votes = {}
    for name, describer in describers.items():
        from bench.model.encoder import Encoder  # with torch, which `bench data check` does not otherwise need
        from bench.model.tokens import ExtraTokens

        reading, descriptions = describer.reading, labellers[name].descriptions
        # In fp32 on any device, since a vote must not depend on the machine.
        settings = pick(Settings, {"pooling": reading.pooling, "long_segments": "windows", "precision": "fp32"})
        # Descriptions and texts have a prompt each, which takes the default one's place.
        encoder = Encoder(replace(describer.files, reading=Reading()), ExtraTokens(), settings)
        labels, texts = list(descriptions), [whole_text(document.segments) for document in documents]
        segments = [Segment(reading.query_prompt + words) for words in descriptions.values()]
        segments += [Segment(reading.document_prompt + text) for text in texts]
        anchors, vectors = np.split(encoder.vectors(segments) if cached else encoder.encode(segments), [len(labels)])
        nearest = (vectors @ anchors.T / np.linalg.norm(anchors, axis=1)).argmax(1)
        votes[name] = [labels[i] if text else None for i, text in zip(nearest, texts, strict=True)]
    return votes


def with_described_votes(
    documents: Sequence[Document], labellers: Mapping[str, Labeller], data: DataFolder
) -> list[Document]:
    """The documents with the votes of `descriptions`, for a command that is no run."""
    return with_votes(documents, zero_shot_votes(documents, labellers, describers_of(labellers, data)))
