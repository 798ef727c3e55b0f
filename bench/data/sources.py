"""Where a task's files are: the data folder, and checked downloads of open data."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_data_path

from bench.console import progress, say
from bench.exceptions import InputError
from bench.storage import lock, make_folder

SAMPLE_MARK = "SYNTHETIC.txt"
"""A file by which a folder of samples is known for one, wherever it is carried."""


@dataclass(frozen=True)
class Download:
    """One open file, pinned by its checksum."""

    url: str
    sha256: str

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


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
    return any((folder / SAMPLE_MARK).is_file() for folder in (place, place.resolve().parent))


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
        found = self.find(source)
        if found is None:
            raise InputError(self.absent(source))
        return found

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
            fetch(source, download, folder)
        return folder / download.name

    def _home(self) -> Path:
        """Where downloads go: not into a `--data` that is one source's own folder, and so holds files."""
        if self.given is not None and any(path.is_file() and path.suffix == ".csv" for path in self.given.iterdir()):
            return self.places[1]
        return self.places[0]


class _Bar:
    """Gives pooch the few members of a tqdm bar that it uses."""

    total = 0

    def __init__(self, advance: Callable[[float], None]) -> None:
        self.advance = advance

    def update(self, size: int) -> None:
        self.advance(size / self.total if self.total else 0)

    def reset(self) -> None:
        self.total = 0

    close = reset


def fetch(source: Source, download: Download, folder: Path) -> None:
    """Downloads one file and checks it. Nothing is left behind on failure."""
    import pooch

    make_folder(folder, "name another with --data")
    say(f"Downloading {download.name}. {source.terms}")
    pooch.get_logger().setLevel("ERROR")
    by_hand = f"fetch {download.url} by hand and put it in {folder}"
    try:
        with lock("download", str(folder / download.name)), progress(download.name, 1) as advance:
            downloader = pooch.HTTPDownloader(progressbar=_Bar(advance), timeout=30)
            pooch.retrieve(download.url, f"sha256:{download.sha256}", download.name, folder, downloader=downloader)
    except ValueError:
        raise InputError(f"The download of {download.name} has the wrong checksum. Try again, or {by_hand}.") from None
    except OSError as error:
        raise InputError(
            f"{download.name} is not in {folder}, and downloading it failed ({type(error).__name__}). Check the "
            f"network, name the folder that holds it with --data, or {by_hand}."
        ) from None
