"""For `bench run --save`: a card for each seed's model, and one for the seeds together."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from bench.display.outputs import Outputs
from bench.exceptions import InputError
from bench.records.held_out import Tested
from bench.records.manifest import Manifest, read_manifest
from bench.records.model_folder import CARD, require_whole, saving_lock
from bench.reporting.model_card import model_card

_CARDS = Outputs("model card")


def _alike(method: Path, manifest: Manifest) -> Iterator[tuple[int, Path]]:
    for folder in method.glob("seed-*"):
        with suppress(InputError):
            other = read_manifest(folder)
            if other.experiment == manifest.experiment and folder.name == f"seed-{other.seed}":
                require_whole(folder, other)
                yield other.seed, folder


def write_cards(saved: Sequence[Path]) -> None:
    """`saved` are seeds' folders."""
    for one in {folder.parent: folder for folder in saved}.values():
        with saving_lock(one):
            manifest = read_manifest(one)
            seeds = dict(sorted(_alike(one.parent, manifest)))
            cards = {folder: {seed: folder} for seed, folder in seeds.items() if folder in saved}
            for folder, folders in {**cards, one.parent: seeds}.items():
                _CARDS.write(folder / CARD, model_card(manifest, list(folders), Tested.read(list(folders.values()))))
