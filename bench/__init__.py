"""weaksup-bench: does cheap, indirect supervision help on scarce labels?

The names below are the whole public interface. They load on first use, since torch takes seconds to import.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bench.commands.agree import agree as agree
    from bench.commands.check import check as check
    from bench.commands.compare import compare as compare
    from bench.commands.data import check_data as check_data
    from bench.commands.data import fetch_data as fetch_data
    from bench.commands.data import load_corpus as load_corpus
    from bench.commands.data import write_sample as write_sample
    from bench.commands.errors import errors as errors
    from bench.commands.label import label as label
    from bench.commands.leaderboard import leaderboard as leaderboard
    from bench.commands.list import catalogue as catalogue
    from bench.commands.metric import metric as metric
    from bench.commands.new import new as new
    from bench.commands.next import next_documents as next_documents
    from bench.commands.predict import predict as predict
    from bench.commands.report import report as report
    from bench.commands.reproduce import reproduce as reproduce
    from bench.commands.run import run as run
    from bench.commands.score import score as score
    from bench.commands.sweep import sweep as sweep
    from bench.commands.tune import tune as tune
    from bench.data.corpus import Corpus as Corpus
    from bench.data.documents import MASK as MASK
    from bench.data.documents import Document as Document
    from bench.data.documents import Segment as Segment
    from bench.data.downloads import Download as Download
    from bench.data.heads import Head as Head
    from bench.data.labellers import Labeller as Labeller
    from bench.data.samples.table import write_sample_table as write_sample_table
    from bench.data.samples.text import SampleText as SampleText
    from bench.data.schema import Schema as Schema
    from bench.data.sources import DataFolder as DataFolder
    from bench.data.sources import Source as Source
    from bench.data.tables.rows import Row as Row
    from bench.data.tables.rows import read_sheets as read_sheets
    from bench.data.tables.rows import read_table as read_table
    from bench.data.tables.rows import write_table as write_table
    from bench.data.tables.segments import read_documents as read_documents
    from bench.data.tables.segments import read_pool as read_pool
    from bench.data.task import Task as Task
    from bench.data.votes import Poll as Poll
    from bench.data.votes import Votes as Votes
    from bench.data.wrench import WrenchTask as WrenchTask
    from bench.exceptions import InputError as InputError
    from bench.exceptions import RunError as RunError
    from bench.logic.language import Rule as Rule
    from bench.model.encoder import Encoder as Encoder
    from bench.paper import Claim as Claim
    from bench.paper import Experiment as Experiment
    from bench.paper import Paper as Paper
    from bench.records.record import Record as Record
    from bench.scoring.predictions import Prediction as Prediction
    from bench.scoring.predictions import Probabilities as Probabilities
    from bench.settings import MethodSettings as MethodSettings
    from bench.settings import Settings as Settings
    from bench.settings import Values as Values
    from bench.training.batches import Batch as Batch
    from bench.training.exact_rules import Worlds as Worlds
    from bench.training.label_model import LabelModel as LabelModel
    from bench.training.learner import Learner as Learner
    from bench.training.losses import Loss as Loss
    from bench.training.losses import Output as Output
    from bench.training.method import Method as Method
    from bench.training.method import Needs as Needs
    from bench.training.relaxed_rules import Relaxation as Relaxation
    from bench.training.run import Run as Run
    from bench.training.selector import Selector as Selector
    from bench.training.stage import Stage as Stage

_EXPORTS = {
    "bench.commands.agree": ("agree",),
    "bench.commands.check": ("check",),
    "bench.commands.compare": ("compare",),
    "bench.commands.data": ("check_data", "fetch_data", "load_corpus", "write_sample"),
    "bench.commands.errors": ("errors",),
    "bench.commands.label": ("label",),
    "bench.commands.leaderboard": ("leaderboard",),
    "bench.commands.list": ("catalogue",),
    "bench.commands.metric": ("metric",),
    "bench.commands.new": ("new",),
    "bench.commands.next": ("next_documents",),
    "bench.commands.predict": ("predict",),
    "bench.commands.report": ("report",),
    "bench.commands.reproduce": ("reproduce",),
    "bench.commands.run": ("run",),
    "bench.commands.score": ("score",),
    "bench.commands.sweep": ("sweep",),
    "bench.commands.tune": ("tune",),
    "bench.data.corpus": ("Corpus",),
    "bench.data.documents": ("Document", "MASK", "Segment"),
    "bench.data.schema": ("Schema",),
    "bench.data.downloads": ("Download",),
    "bench.data.heads": ("Head",),
    "bench.data.labellers": ("Labeller",),
    "bench.data.samples.table": ("write_sample_table",),
    "bench.data.samples.text": ("SampleText",),
    "bench.data.sources": ("DataFolder", "Source"),
    "bench.data.tables.rows": ("Row", "read_sheets", "read_table", "write_table"),
    "bench.data.tables.segments": ("read_documents", "read_pool"),
    "bench.data.task": ("Task",),
    "bench.data.votes": ("Poll", "Votes"),
    "bench.data.wrench": ("WrenchTask",),
    "bench.exceptions": ("InputError", "RunError"),
    "bench.logic.language": ("Rule",),
    "bench.model.encoder": ("Encoder",),
    "bench.paper": ("Claim", "Experiment", "Paper"),
    "bench.records.record": ("Record",),
    "bench.scoring.predictions": ("Prediction", "Probabilities"),
    "bench.settings": ("MethodSettings", "Settings", "Values"),
    "bench.training.batches": ("Batch",),
    "bench.training.exact_rules": ("Worlds",),
    "bench.training.label_model": ("LabelModel",),
    "bench.training.learner": ("Learner",),
    "bench.training.losses": ("Loss", "Output"),
    "bench.training.method": ("Method", "Needs"),
    "bench.training.relaxed_rules": ("Relaxation",),
    "bench.training.run": ("Run",),
    "bench.training.selector": ("Selector",),
    "bench.training.stage": ("Stage",),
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
