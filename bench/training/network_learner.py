"""The default learner: the network, trained by gradients on what the methods' hooks describe."""

from collections.abc import Sequence
from dataclasses import replace

from bench.data.documents import Document
from bench.data.schema import Schema
from bench.settings import MethodSettings
from bench.training.batches import SegmentIndex, collate, make_examples
from bench.training.fixed_losses import Probe
from bench.training.hook_checks import check_views
from bench.training.learner import Learner
from bench.training.losses import Supervised, resolve
from bench.training.method import Method, overrides
from bench.training.model import Model
from bench.training.network_model import NetworkModel
from bench.training.run import Run
from bench.training.solver import Solutions
from bench.training.stage import FixedViews, Stage, Views
from bench.training.trainer import Trainer

_PROBED = 12


class NeedsMinibatches(Exception):
    """The settings ask for the solver, but a stage has a loss or a view that it cannot take."""


def _stages(methods: Sequence[Method], run: Run, documents: Sequence[Document]) -> list[Stage]:
    def epoch_views(viewed: Sequence[Document], epoch: int) -> Views:
        return {name: view for method in methods for name, view in method.epoch_views(run, viewed, epoch).items()}

    losses = [loss for method in methods for loss in method.losses(run)]
    drawn = epoch_views if any(overrides(method, "epoch_views") for method in methods) else None
    stages = [Stage(documents, inherits=True), *(stage for method in methods for stage in method.later_stages(run))]
    return [replace(s, losses=[*losses, *s.losses], views=s.views or drawn) if s.inherits else s for s in stages]


def _documents_of(*stages: Stage) -> list[Document]:
    """The documents of those stages that know them before training."""
    return [document for stage in stages if not callable(stage.documents) for document in stage.documents]


def _fixed_views(methods: Sequence[Method], run: Run, stages: Sequence[Stage]) -> FixedViews:
    viewed, fixed = _documents_of(*(stage for stage in stages if stage.inherits)), {}
    gold = list({document.id: document for document in viewed if not document.added}.values())
    for method in methods:
        if (views := method.views(run, gold)) is not None:
            check_views(views, gold, True, method.name)
            pairs = list(zip(gold, views, strict=True))
            changed = [a.text != b.text for d, view in pairs for a, b in zip(d.segments, view.segments, strict=True)]
            run.notes[f"segments changed by {method.name}"] = sum(changed) / max(len(changed), 1)
            if pairs:
                fixed[method.name] = {document.id: view for document, view in pairs}
    return fixed


def _solved_width(run: Run, stages: Sequence[Stage], views: FixedViews) -> int:
    """The width of the shared layer under the solver.

    Losses that read only logits have the same solution at any width from the number of outputs.
    """
    schema, settings = run.schema, run.settings
    if any(stage.views for stage in stages):
        raise NeedsMinibatches
    # Gold comes first in a training set, and what a method adds comes last.
    documents = _documents_of(*stages) or run.train
    ends = [*documents[:_PROBED], *documents[-_PROBED:]]
    examples = make_examples([replace(d, segments=d.segments[:_PROBED]) for d in ends], schema, SegmentIndex())
    losses = resolve([Supervised(schema).code_loss(), run.label_loss(1), *(loss for s in stages for loss in s.losses)])
    added = [s for s in losses if s.trains and not isinstance(getattr(s.cost, "__self__", None), Supervised)]
    if added and examples:
        probe = Probe(schema, collate(examples), run.width, list(views))
        if not all(map(probe.is_fixed, added)):
            raise NeedsMinibatches
        if any(map(probe.reads_vectors, added)):
            return settings.shared_width
    return min(settings.shared_width, len(schema.labels) + len(schema.outputs))


def has_gold(schema: Schema, documents: Sequence[Document]) -> bool:
    return any(not document.added and schema.is_gold(document) for document in documents)


class NetworkLearner(Learner):
    """The network's learner. A fold's fit or the refit takes the first fit's epochs.

    The refit starts from the first solution. A fold does not, since it would keep a trace of the gold that it lacks.
    """

    model_class = NetworkModel

    def __init__(self, methods: Sequence[Method] = (), title: str = "Teacher", may_resume: bool = False) -> None:
        """With `may_resume`, a refit goes on from the first model where that has trained its encoder."""
        super().__init__(MethodSettings())
        self._methods, self._title, self._may_resume = methods, title, may_resume
        self._epochs: Sequence[tuple[int, ...]] = ()
        self._resumed: Trainer | None = None
        self._solutions: dict[int, Solutions] = {}
        self._solved_width = 0
        self._first_gold: set[str] = set()

    def training_documents(self, run: Run, training_set: Sequence[Document]) -> Sequence[Document]:
        """The training set alone. The heads share weights, so a method must ask for the label-only documents."""
        return training_set

    def fit(self, run: Run, documents: Sequence[Document]) -> Model:
        state = run._fit
        assert state is not None
        supervised = self._resumed.supervised if self._resumed else Supervised(run.schema)
        for_hooks = replace(run, encoder=state.pretrained, _supervised=supervised)
        stages = _stages(self._methods, for_hooks, documents)
        views = _fixed_views(self._methods, for_hooks, stages)
        for metric, held_out in filter(None, (method.validation(for_hooks) for method in self._methods)):
            state.validation = state.validation_on(metric, held_out)
            names = {document.id for document in state.validation.documents}
            stages[0] = replace(stages[0], documents=[d for d in _documents_of(stages[0]) if d.id not in names])
        encoder, solutions, gold = run.encoder, None, {document.id for document in state.split.train}
        if run.settings.solves:
            if not self._epochs:  # the first fit decides for the folds and the refit
                self._solved_width, self._first_gold = _solved_width(run, stages, views), gold
            encoder = encoder.with_settings(shared_width=self._solved_width)
            solutions = self._solutions if gold >= self._first_gold else {}
        trainer = self._resumed or Trainer(run.schema, state.split, encoder, run.seed, state.folder, supervised)
        if self._resumed:
            # An encoder is too costly to train twice. The stages from the last with gold get one more epoch each.
            last = max((i for i, stage in enumerate(stages) if has_gold(run.schema, _documents_of(stage))), default=0)
            stages = [replace(stage, settings={**stage.settings, "epochs": 1}) for stage in stages[last:]]
        else:
            trainer.weighed_by, trainer.stops, trainer.solutions = _documents_of(*stages), self._epochs, solutions
        earlier = len(trainer.documents)
        for stage in stages:
            if self._resumed:
                trainer.take_over(stage.losses)
            trainer.train(stage, state.validation, self._title, views if stage.inherits else None)
        self._epochs = trainer.chosen
        if self._may_resume and run.settings.fine_tune:
            self._resumed, self.resumes_with = trainer, run.encoder
        state.documents, state.history = trainer.documents[earlier:], trainer.history
        run.notes.update(trainer.measured)
        return trainer.model
