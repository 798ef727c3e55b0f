"""Checked downloads of open data."""

from dataclasses import dataclass
from pathlib import Path

from bench.display.console import progress, say
from bench.exceptions import InputError
from bench.storage import lock, make_folder


@dataclass(frozen=True)
class Download:
    """One open file, pinned by its checksum."""

    url: str
    sha256: str

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


def fetch(download: Download, folder: Path, terms: str) -> None:
    """Downloads one file and checks it. Nothing is left behind on failure."""
    import pooch

    make_folder(folder, "name another with --data")
    say(f"Downloading {download.name}. {terms}")
    pooch.get_logger().setLevel("ERROR")
    by_hand = f"fetch {download.url} by hand and put it in {folder}"
    try:
        with lock("download", str(folder / download.name)), progress(download.name, None):
            downloader = pooch.HTTPDownloader(timeout=30)
            pooch.retrieve(download.url, f"sha256:{download.sha256}", download.name, folder, downloader=downloader)
    except ValueError:
        raise InputError(f"The download of {download.name} has the wrong checksum. Try again, or {by_hand}.") from None
    except OSError as error:
        raise InputError(
            f"{download.name} is not in {folder}, and downloading it failed ({type(error).__name__}). Check the "
            f"network, name the folder that holds it with --data, or {by_hand}."
        ) from None
