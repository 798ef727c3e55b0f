"""The state of a training loop after its last epoch, so that a killed run goes on from there."""

import time
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from bench.display.console import warn
from bench.model.hardware import on_main, processes
from bench.storage import replacing

_QUICK_SECONDS = 1.0
_TRAINING_PER_WRITE = 10


class Checkpoint:
    """A file that is written after every epoch, unless that would take over a tenth of the time."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._due = 0.0

    def save(self, state: dict[str, Any]) -> None:
        started = time.monotonic()
        if not processes().is_main_process or started < self._due:
            return
        with replacing(self._path) as scratch, scratch.open("wb") as file:
            torch.save(state, file)
        took = time.monotonic() - started
        self._due = started + _TRAINING_PER_WRITE * took if took > _QUICK_SECONDS else 0.0

    def load(self) -> dict[str, Any] | None:
        return on_main(self._read)

    def _read(self) -> dict[str, Any] | None:
        if not self._path.is_file():
            return None
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(self._path) as archive:
            if archive.testzip() is None:  # torch.load checks no checksum
                return dict(torch.load(self._path, map_location="cpu", weights_only=True))
        warn("The checkpoint of this run is damaged, so it starts again.")
        return None
