"""Four text tasks of WRENCH (Zhang et al. 2021, arXiv 2109.11377), whose labellers are people's rules."""

from pathlib import Path

from bench import DataFolder, Download, Schema, Source, WrenchTask

from . import codebooks, rmhd
from .open_data import OpenTask

_FILES = ("label.json", "train.json", "valid.json", "test.json")
_CHECKSUMS = {
    "youtube": (
        "6837af4230238ed5c9d5d32ce309083b24491fe5d085f0b779298e7c67eeb74a",
        "8c487acf4e3e16b340e28f3633d5613f83c4db2d3b287e4341c86ff8f2192705",
        "01d28d71c48e34bdde0566a9eead1d9694baa4eae176cea6d979bb59c4516df3",
        "ef04412aee047657e41d7ad1411f11d05fce13b642bf1bec8897d138343ee12d",
    ),
    "sms": (
        "5ba8069344eaf5578717910018232889bb77d6dad78b7fe7d002aeb089bc7efb",
        "9d77f52d2af078dbcecffad72c6b22cb6f8fe89c68db0ad99e811be06ec46800",
        "977a3b91bdbdb12186b44ee422a51eac85de343b8159e4973b16cf4b3d245d32",
        "7a3fad03b9ad609e91a276e92b3bc31fbb8a48eacbc1bf42853cd440a4f6c080",
    ),
    "trec": (
        "c5b6ea0cd3a4632639df7eea02f92640ffb561dd6421d831bad7544defdb2e71",
        "92a1cfc914222003512efd69ee55bd89150bf42f35400c1325f861bfe2a0e350",
        "56b27e6796ecb4fe63d60060306bdb65dec6f8e5f345cdce068eb50a5f90b5c9",
        "95b1a8fbefbeda9b75b96416814dd46794872809a2295832761b2a0b7bc5de3d",
    ),
    "semeval": (
        "0bca8968ca96fc8bc5d44e1fc4eddad6bc5117ae0442bb11e4e6eed7d59513db",
        "d547783e4a592d450c22518fec5f67dccf782b21bfbceca49e0b3d85b2c1a9c5",
        "ef62816a53928196cb64e109c73f998bb87aec3293a7a9a81b5358408fc09f13",
        "5994aeb4f8ed93f0776ecf14ffd5da06f42b57c97ee544a112ed3b6dde4849f8",
    ),
}
_WRENCH = (
    "https://huggingface.co/datasets/jieyuz2/WRENCH/resolve/d1185f6cfba8d5ace2a39229799cb3f1c136bf66/classification/"
)
_DYGEN = "https://raw.githubusercontent.com/JerrryNie/DyGen/41902c324779157272a548008a6e487f6d81acc/datasets/"


def _source(name: str, terms: str, address: str = _WRENCH) -> Source:
    files = (
        Download(f"{address}{name}/{file}", checksum) for file, checksum in zip(_FILES, _CHECKSUMS[name], strict=True)
    )
    return Source(f"wrench/{name}", f"From WRENCH (Zhang et al. 2021), which is Apache-2.0. {terms}", tuple(files))


class _Published(OpenTask, WrenchTask):
    citation = "Zhang et al. 2021, arXiv 2109.11377"
    default_gold = 100

    def file(self, name: str, data: DataFolder) -> Path:
        return data.file(self.source, self.source.downloads[_FILES.index(name)])

    def write_sample(self, folder: Path) -> None:
        self.write_folder(folder / self.source.name)
        rmhd.write_sample(folder)


class YouTube(_Published):
    """Spam among 2,056 comments on videos, with 10 rules."""

    name = "youtube"
    codebook = codebooks.YOUTUBE
    schema = Schema(labels=("HAM", "SPAM"), metric="micro_f1")
    source = _source(name, "Its makers' terms are reported to be CC BY 4.0.")
    size = (2056, 2056)
    labellers = WrenchTask.numbered(10)


class Sms(_Published):
    """Spam among 5,571 text messages, with 73 rules."""

    name = "sms"
    codebook = codebooks.SMS
    schema = Schema(labels=("ham", "spam"), metric="f1/spam")
    source = _source(name, "Its makers' terms are reported to be CC BY 4.0.")
    size = (5571, 5571)
    labellers = WrenchTask.numbered(73)


class Trec(_Published):
    """Six kinds of question, 6,033 in all, with 68 rules."""

    name = "trec"
    codebook = codebooks.TREC
    schema = Schema(labels=("DESC", "ENTY", "HUM", "ABBR", "LOC", "NUM"), metric="micro_f1")
    source = _source(name, "Its makers state no licence.")
    size = (6033, 6033)
    labellers = WrenchTask.numbered(68)


class SemEval(_Published):
    """Nine relations between two entities in 2,527 sentences, with 164 rules."""

    name = "semeval"
    codebook = codebooks.SEMEVAL
    schema = Schema(labels=tuple(codebooks.SEMEVAL), metric="micro_f1")
    source = _source(name, "Its makers state no licence.", _DYGEN)
    size = (2527, 2527)
    labellers = WrenchTask.numbered(164)
