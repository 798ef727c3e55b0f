"""What a task declares."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from bench.data.documents import Document
from bench.data.labellers import Labeller
from bench.data.schema import Schema
from bench.data.sources import DataFolder, Source
from bench.data.tables.dialects import Doubt
from bench.settings import Values


class Task:
    """A data set: its documents, what is predicted of them, and pools of related text.

    Subclass it, set `name` and `schema`, and write `read` and `write_sample`. The docstring's first line describes it.
    """

    name: str = ""
    version: int = 1
    """Raise it when the task changes in a way that its documents and schema do not show."""
    citation: str = ""
    schema: Schema = Schema()
    source: Source | None = None
    """Where its own documents are."""
    size: tuple[int, int] | None = None
    """The documents and the segments of the release; other data is refused, unless the task is restricted."""
    pools: Mapping[str, Source | None] = {}
    """Pool name → where it is."""
    labellers: Mapping[str, Labeller] = {}
    codebook: Mapping[str, str] = {}
    """Label or code → what it means, for a language model's prompt and an expert's sheet."""
    scores: Mapping[str, str] = {}
    """Name → a formula of each document's counts of codes, such as "reflection / question". No run depends on them."""
    origins: tuple[str, ...] = ()
    """A digest of each table's name with each column of gold. They tell apart two task files with one `name`."""
    crowd: bool = False
    """`read` also gives votes of labellers that are not declared. Their names are confidential."""
    confirmed: tuple[Doubt, ...] = ()
    """As in a task file: the doubts, such as `copied_documents`, that are no mistake here, and stop no run."""
    precise_labellers: bool = False
    """Its labellers are rules, which may never err. Only one that also votes on nearly all the gold may be a copy."""
    levels: Mapping[str, str] = {}
    """Where pseudo-labels land: `low` and `medium` → a label."""
    speakers: Mapping[str, str] = {}
    """Role → the words at whose mean embedding its token starts. By default, the role's name."""
    markers: Mapping[str, str] = {}
    """Anonymisation marker in the text → the words at whose mean embedding its token starts."""
    validation_share: float = 0.0
    """For a release with only train and test: the share of train that validates."""
    hides_codes: bool = False
    """For rotating folds with no natural E: two of the three training folds keep only their labels."""
    single_sentences: bool = False
    """Each segment is one sentence, so a view has none to drop."""
    all_gold: bool = False
    """Every document has gold, so only a budget or a pool gives a method unlabelled text."""
    default_gold: int | None = None
    """The `--gold` of its main study, where that is not all its labels."""
    wrong_rules: tuple[str, ...] = ()
    """Plausible rules that the data contradicts, for a control."""

    @property
    def restricted(self) -> bool:
        return self.source is not None and not self.source.downloads

    def read(self, data: DataFolder) -> Iterable[Document]:
        """Every document, each with its `split` or, for rotating folds, none with one."""
        raise NotImplementedError

    def has_pool(self, name: str, data: DataFolder) -> bool:
        """Whether the files of one of `pools` are at hand."""
        source = self.pools[name]
        return source is None or data.find(source) is not None

    def read_pool(self, name: str, data: DataFolder) -> Iterable[Document]:
        """One of `pools`: whole users, or loose posts with the id "". A run never sees a held-out document's id."""
        raise NotImplementedError

    def write_sample(self, folder: Path) -> None:
        """Writes a small synthetic data folder, pools included, in the real file format."""
        raise NotImplementedError

    def settings(self, profile: str) -> Values:
        """Its settings for every method."""
        return {}

    def method_settings(self, profile: str, method: str) -> Values:
        """Its settings for one method."""
        return {}
