"""Where a task's files are: its sources, and the data folder."""

import os
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_data_path

from bench.data.downloads import Download, fetch
from bench.exceptions import InputError

SAMPLE_MARK = "SYNTHETIC.txt"
"""A file by which a folder of samples is known for one, wherever it is carried."""


@dataclass(frozen=True)
class Source:
    """A data set: one folder inside the data folder. Without downloads it is restricted."""

    name: str
    terms: str
    """Its licence or, if it is restricted, how to get it."""
    downloads: tuple[Download, ...] = ()
    marks: tuple[str, ...] = ()
    """Glob patterns by which a restricted source's own folder is recognised."""

    def is_in(self, folder: Path) -> bool:
        patterns = (*self.marks, *(download.name for download in self.downloads))
        return any(next(folder.glob(pattern), None) for pattern in patterns)


def _is_sample(place: Path) -> bool:
    return any((folder / SAMPLE_MARK).is_file() for folder in (place, *place.resolve().parents[:2]))


class DataFolder:
    """Finds sources in `--data`, then BENCH_DATA, then the platform's data folder."""

    def __init__(self, given: Path | None = None) -> None:
        if given is not None and not given.is_dir():
            raise InputError(f"--data {given}: no such folder. Name the folder that holds the data.")
        self.given = given
        named = os.environ.get("BENCH_DATA")
        self.places: list[Path] = [*(Path(place) for place in (given, named) if place), user_data_path("weaksup-bench")]
        self.sample = _is_sample(self.places[0])

    def find(self, source: Source) -> Path | None:
        """The source's folder, if any of its files is there."""
        return next(filter(source.is_in, self.homes(source)), None)

    def homes(self, source: Source) -> list[Path]:
        """Where the source may be. Real and synthetic data never stand in for each other."""
        places = [self.places[0], self.places[0].resolve().parent] if self.sample else self.places
        homes = (folder for place in places for folder in (place / source.name, place))
        return [folder for folder in homes if _is_sample(folder) == self.sample]

    def folder(self, source: Source) -> Path:
        """The folder of a source that must be there already."""
        if (folder := self.find(source)) is None:
            raise InputError(self.absent(source))
        return folder

    def absent(self, source: Source) -> str:
        return (
            f"No {source.name} data in {self.places[0]}. Put it in {self.places[0] / source.name}, name its folder "
            f"with --data, or try the synthetic --sample. {source.terms}"
        )

    def file(self, source: Source, download: Download) -> Path:
        """An open file, downloaded first if it is missing."""
        folder = self.find(source) or self._home() / source.name
        if not (folder / download.name).is_file():
            if self.sample or _is_sample(folder):
                raise InputError(f"{folder.parent} is a synthetic sample with no {download.name}. Name other --data.")
            fetch(download, folder, source.terms)
        return folder / download.name

    def _home(self) -> Path:
        """Where downloads go: not into a `--data` that is one source's own folder, and so holds files."""
        if self.given is not None and any(path.is_file() and path.suffix == ".csv" for path in self.given.iterdir()):
            return self.places[1]
        return self.places[0]
