"""What the open tasks share: pools of forum posts, and the reading and writing of their downloads."""

import io
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from bench import DataFolder, Document, Download, InputError, Row, SampleText, Source, Task, read_table, write_table

from . import rmhd

Table = Sequence[Sequence[object]]
"""A header, and then the rows."""


def workbook(tabs: Mapping[str, Table]) -> bytes:
    import openpyxl

    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in tabs.items():
        tab = book.create_sheet(title)
        for row in rows:
            tab.append(row)
    book.save(file)
    return file.getvalue()


def zipped(files: Mapping[str, bytes]) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def unzipped(path: Path, name: str) -> io.BytesIO:
    """The file of this name, in whichever folder of the archive."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {Path(member).name: member for member in archive.namelist()}
            return io.BytesIO(archive.read(members[name]))
    except (zipfile.BadZipFile, KeyError):
        raise InputError(f"{path}: not a whole zip file with {name}. Delete it, and it is downloaded again.") from None


class OpenTask(Task):
    """A task whose files can be downloaded."""

    source: Source
    pools: Mapping[str, Source | None] = {"offtopic": rmhd.RMHD}

    def rows(self, data: DataFolder, download: Download, columns: Sequence[str]) -> Iterator[Row]:
        return read_table(data.file(self.source, download), columns)

    def read_pool(self, name: str, data: DataFolder) -> Iterator[Document]:
        return rmhd.read_pool(name, data)

    def sample(self, text: SampleText) -> Iterable[Table | bytes]:
        """The synthetic content of each download in turn."""
        raise NotImplementedError

    def write_sample(self, folder: Path) -> None:
        (home := folder / self.source.name).mkdir(parents=True, exist_ok=True)
        for download, content in zip(self.source.downloads, self.sample(SampleText(self.source.name)), strict=True):
            if isinstance(content, bytes):
                (home / download.name).write_bytes(content)
            else:
                write_table(home / download.name, list(map(str, content[0])), content[1:])
        rmhd.write_sample(folder)
