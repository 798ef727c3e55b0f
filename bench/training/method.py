"""What a method declares. It says only what it changes; with no hook overridden, it is the plain supervised model."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import InitVar, dataclass
from typing import TYPE_CHECKING, Any, Literal

from numpy.typing import NDArray

from bench.data.documents import Document
from bench.data.schema import Schema
from bench.data.task import Task
from bench.scoring.predictions import Prediction, Probabilities
from bench.settings import MethodSettings, Settings, Value, Values

if TYPE_CHECKING:
    from bench.model.encoder import Encoder
    from bench.training.losses import Loss
    from bench.training.run import Run
    from bench.training.stage import Stage, Views

Arrays = Mapping[str, NDArray[Any]]
Kind = Literal["baseline", "method", "reference", "control"]


@dataclass(frozen=True)
class Needs:
    """What a method needs from a task. A pair that cannot run says why, before any training."""

    labels: bool = False
    codes: bool = False
    uncoded: bool = False
    """Training documents that have a label and no codes: E."""
    unlabelled_text: bool = False
    """Training documents outside the gold set, or one of `optional_pools`."""
    pools: tuple[str, ...] = ()
    pools_of_same_people: bool = False
    """Those pools must have documents with the ids of labelled training documents."""
    optional_pools: tuple[str, ...] = ()
    rule_groups: tuple[str, ...] = ()
    validation_labels: bool = False
    """Grants `run.validation`, and puts the method outside the ranking."""
    hidden_codes: bool = False
    """Grants `run.hidden`, the gold that the task or a budget hides, and puts the method outside the ranking."""
    votes: bool = False
    """Training documents' votes, on any head."""
    test_votes: bool = False
    """A learner's model also gets the votes of the documents that it predicts."""
    gold: bool = True
    """False for a method that can do with no gold training document."""
    no_codes: bool = False
    """It works only on a task without codes."""
    gradients: bool | None = None
    """Whether it works only with the network as its learner. By default it does if it has a hook for the loop."""
    settings: tuple[str, ...] | None = None
    """The parts of the engine whose settings it reads: `text`, `encoder` or `network`. By default, it reads all."""
    code_votes: InitVar[bool] = False
    """Ignored. The plug-in of a model that 0.3.0 saved may pass it, and must still load."""


def around(value: float, factors: Sequence[float] = (0.1, 1 / 3, 1, 10 / 3, 10)) -> list[float]:
    return [float(f"{value * factor:.3g}") for factor in factors]


class Method:
    """A method. Subclass it, set `name`, and override the hooks that you need. They run in the order below.

    The docstring's first line describes the method in `bench list`.
    """

    name: str = ""
    version: int = 1
    citation: str = ""
    kind: Kind = "method"
    """Differences are taken from the `baseline`. A `control` explains a result, and is not ranked."""
    needs: Needs = Needs()
    Options: type[MethodSettings] = MethodSettings
    """The method's own settings; an instance has them as `self.options`."""
    defaults: Mapping[str, Values] = {}
    """Profile → the settings that this method changes under it. A task's own settings win."""
    search: Mapping[str, Sequence[Value]] = {}
    """Setting → the values that `bench tune` tries, beside the penalty's and, in minibatches, lr's and dropout's."""

    follows: str = ""
    """The label model that this method goes after, where none is named. See `label_model`."""
    label_model: Any
    """The `LabelModel` that such a method follows, which the engine sets."""

    def __init__(self, options: Any) -> None:
        self.options = options

    def why_not(self, task: Task) -> str | None:
        """A reason beyond `needs` why it cannot run on this task, to follow "cannot run: "."""
        return None

    def ranges(self, settings: Settings) -> Mapping[str, Sequence[Value]]:
        """All that `bench tune` searches, given the untuned settings."""
        if settings.solves:  # nine values, so that the baseline has as many trials as any method
            return {"l2_penalty": around(settings.l2_penalty, [10 ** (i / 4) for i in range(-4, 5)]), **self.search}
        penalty = {"l2_penalty": around(settings.l2_penalty)} if settings.l2_penalty else {}
        steps = {"lr": around(settings.lr, (0.2, 0.5, 1, 2, 5)), "dropout": (0.0, 0.1, 0.2, 0.4)}
        return {**steps, **penalty, **self.search}

    def unread_options(self, schema: Schema) -> Collection[str]:
        """Those of its `Options` that change nothing on this task. `bench tune` spends no trial on them."""
        return ()

    def adapt(self, run: "Run", encoder: "Encoder") -> "Encoder":
        """Changes the encoder first."""
        return encoder

    def training_set(self, run: "Run", documents: Sequence[Document]) -> Sequence[Document]:
        """Rewrites the training set, which starts as `run.train`. Documents of one id count once: the last wins."""
        return documents

    def views(self, run: "Run", documents: Sequence[Document]) -> Sequence[Document] | None:
        """A second view of each gold document, with the same segments and roles. Losses find it under `name`."""
        return None

    def epoch_views(self, run: "Run", documents: Sequence[Document], epoch: int) -> "Views":
        """Any number of named views, of any of the documents, drawn anew for each epoch from 1."""
        return {}

    def losses(self, run: "Run") -> Sequence["Loss"]:
        """Terms beside the supervised one. Losses of one name count once: the last wins."""
        return ()

    def validation(self, run: "Run") -> tuple[str, Sequence[Document] | None] | None:
        """The metric that chooses the epoch, and training documents to take it on (None: the validation split).

        With no documents, the last epoch is kept.
        """
        return None

    def later_stages(self, run: "Run") -> Sequence["Stage"]:
        """Training that goes on from where the hooks above have left the model, on documents of its own."""
        return ()

    def decode(self, schema: Schema, probabilities: Sequence[Probabilities]) -> list[Prediction]:
        """Each document's decision. `threshold` and `for_deciding` apply the fitted thresholds."""
        return [item.threshold() for item in probabilities]


def overrides(method: Method | type[Method], hook: str) -> bool:
    return getattr(method if isinstance(method, type) else type(method), hook) is not getattr(Method, hook)
