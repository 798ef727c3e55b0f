"""weaksup-bench: does cheap, indirect supervision help on scarce labels?

The names below are the whole public interface. They load on first use, since torch takes seconds to import.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bench.data.corpus import Corpus as Corpus
    from bench.data.documents import MASK as MASK
    from bench.data.documents import Document as Document
    from bench.data.documents import Schema as Schema
    from bench.data.documents import Segment as Segment
    from bench.data.sample_table import write_sample_table as write_sample_table
    from bench.data.segment_table import read_documents as read_documents
    from bench.data.segment_table import read_pool as read_pool
    from bench.data.sources import DataFolder as DataFolder
    from bench.data.sources import Download as Download
    from bench.data.sources import Source as Source
    from bench.data.synthetic import SampleText as SampleText
    from bench.data.tables import Row as Row
    from bench.data.tables import read_sheets as read_sheets
    from bench.data.tables import read_table as read_table
    from bench.data.tables import write_table as write_table
    from bench.exceptions import InputError as InputError
    from bench.exceptions import RunError as RunError
    from bench.logic.exact import Worlds as Worlds
    from bench.logic.language import Rule as Rule
    from bench.logic.relaxations import Relaxation as Relaxation
    from bench.method import Method as Method
    from bench.method import Needs as Needs
    from bench.model.encoder import Encoder as Encoder
    from bench.paper import Experiment as Experiment
    from bench.paper import Paper as Paper
    from bench.reporting.comparison import compare as compare
    from bench.reporting.leaderboard import leaderboard as leaderboard
    from bench.reporting.report import report as report
    from bench.scoring.predictions import Prediction as Prediction
    from bench.scoring.predictions import Probabilities as Probabilities
    from bench.settings import MethodSettings as MethodSettings
    from bench.settings import Settings as Settings
    from bench.settings import Values as Values
    from bench.studies.catalogue import catalogue as catalogue
    from bench.studies.cohorts import predict as predict
    from bench.studies.contract import check as check
    from bench.studies.data_jobs import check_data as check_data
    from bench.studies.data_jobs import fetch_data as fetch_data
    from bench.studies.data_jobs import load_corpus as load_corpus
    from bench.studies.data_jobs import write_sample as write_sample
    from bench.studies.mistakes import errors as errors
    from bench.studies.outside import score as score
    from bench.studies.records import Record as Record
    from bench.studies.reproducing import reproduce as reproduce
    from bench.studies.running import run as run
    from bench.studies.scaffold import new as new
    from bench.studies.sweeping import sweep as sweep
    from bench.studies.sweeping import tune as tune
    from bench.task import Task as Task
    from bench.training.batches import Batch as Batch
    from bench.training.losses import Loss as Loss
    from bench.training.losses import Output as Output
    from bench.training.run import Run as Run

_EXPORTS = {
    "bench.data.corpus": ("Corpus",),
    "bench.data.documents": ("MASK", "Document", "Schema", "Segment"),
    "bench.data.sample_table": ("write_sample_table",),
    "bench.data.segment_table": ("read_documents", "read_pool"),
    "bench.data.sources": ("DataFolder", "Download", "Source"),
    "bench.data.synthetic": ("SampleText",),
    "bench.data.tables": ("Row", "read_sheets", "read_table", "write_table"),
    "bench.exceptions": ("InputError", "RunError"),
    "bench.logic.exact": ("Worlds",),
    "bench.logic.language": ("Rule",),
    "bench.logic.relaxations": ("Relaxation",),
    "bench.method": ("Method", "Needs"),
    "bench.model.encoder": ("Encoder",),
    "bench.paper": ("Experiment", "Paper"),
    "bench.reporting.comparison": ("compare",),
    "bench.reporting.leaderboard": ("leaderboard",),
    "bench.reporting.report": ("report",),
    "bench.scoring.predictions": ("Prediction", "Probabilities"),
    "bench.settings": ("MethodSettings", "Settings", "Values"),
    "bench.studies.catalogue": ("catalogue",),
    "bench.studies.cohorts": ("predict",),
    "bench.studies.contract": ("check",),
    "bench.studies.data_jobs": ("check_data", "fetch_data", "load_corpus", "write_sample"),
    "bench.studies.mistakes": ("errors",),
    "bench.studies.outside": ("score",),
    "bench.studies.records": ("Record",),
    "bench.studies.reproducing": ("reproduce",),
    "bench.studies.running": ("run",),
    "bench.studies.scaffold": ("new",),
    "bench.studies.sweeping": ("sweep", "tune"),
    "bench.task": ("Task",),
    "bench.training.batches": ("Batch",),
    "bench.training.losses": ("Loss", "Output"),
    "bench.training.run": ("Run",),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}


def __dir__() -> list[str]:
    return sorted(_HOMES)


if not TYPE_CHECKING:
    __all__ = __dir__()

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'bench' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)
