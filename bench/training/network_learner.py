"""The default learner: the network, trained by gradients on what the methods' hooks describe."""

from collections.abc import Sequence
from dataclasses import replace

from bench.data.documents import Document
from bench.data.schema import Schema
from bench.settings import MethodSettings
from bench.training.batches import SegmentIndex, collate, make_examples
from bench.training.fixed_losses import Probe
from bench.training.learner import Learner
from bench.training.losses import Supervised, resolve
from bench.training.method import Method
from bench.training.model import Model
from bench.training.network_model import NetworkModel
from bench.training.run import Run
from bench.training.schedule import Schedule
from bench.training.solver import Solutions
from bench.training.trainer import Trainer

_PROBED = 12


def solved_width(run: Run, schedule: Schedule) -> int | None:
    """The width of the shared layer under the solver, or None where the schedule needs minibatches.

    Losses that read only logits have the same solution at any width from the number of outputs.
    """
    schema, settings = run.schema, run.settings
    if not settings.solves or any(stage.views for stage in schedule.stages):
        return None
    # Gold comes first in a training set, and what a method adds comes last.
    documents, index = schedule.documents or run.train, SegmentIndex()
    ends = [*documents[:_PROBED], *documents[-_PROBED:]]
    examples = make_examples([replace(d, segments=d.segments[:_PROBED]) for d in ends], schema, index)
    losses = resolve(
        [Supervised(schema).code_loss(), run.label_loss(1.0), *(loss for s in schedule.stages for loss in s.losses)]
    )
    added = [loss for loss in losses if loss.trains and loss.name not in ("label", "codes")]
    if added and examples:
        probe = Probe(schema, collate(examples), run.width, list(schedule.views))
        if not all(map(probe.is_fixed, added)):
            return None
        if any(map(probe.reads_vectors, added)):
            return settings.shared_width
    return min(settings.shared_width, len(schema.labels) + len(schema.outputs))


def has_gold(schema: Schema, documents: Sequence[Document]) -> bool:
    return any(not document.added and schema.is_gold(document) for document in documents)


class NetworkLearner(Learner):
    """Each later `fit`, of a fold or the refit, takes over the first one's epochs, or starts from its solution."""

    model_class = NetworkModel

    def __init__(self, methods: Sequence[Method] = (), title: str = "Teacher", may_resume: bool = False) -> None:
        """With `may_resume`, a refit goes on from the first model where that has trained its encoder."""
        super().__init__(MethodSettings())
        self._methods, self._title, self._may_resume = methods, title, may_resume
        self._epochs: Sequence[tuple[int, ...]] = ()
        self._resumed: Trainer | None = None
        self._solutions: dict[int, Solutions] = {}
        self._solved_width: int | None = None

    def training_documents(self, run: Run, training_set: Sequence[Document]) -> Sequence[Document]:
        """The training set alone. The heads share weights, so a method must ask for the label-only documents."""
        return training_set

    def fit(self, run: Run, documents: Sequence[Document]) -> Model:
        state = run._fit
        assert state is not None
        supervised = self._resumed.supervised if self._resumed else Supervised(run.schema)
        for_hooks = replace(run, encoder=state.pretrained, _supervised=supervised)
        schedule = Schedule.of(self._methods, for_hooks, documents)
        for metric, held_out in filter(None, (method.validation(for_hooks) for method in self._methods)):
            state.validation = state.validation_on(metric, held_out)
            schedule = schedule.without(state.validation.documents)
        if not self._epochs:  # the first fit decides for the folds and the refit
            self._solved_width = solved_width(run, schedule)
        encoder, solutions = run.encoder, None
        if self._solved_width is not None:
            narrow = encoder.settings.model_copy(update={"shared_width": self._solved_width})
            encoder, solutions = replace(encoder, settings=narrow), self._solutions
        trainer = self._resumed or Trainer(
            run.schema,
            state.split,
            encoder,
            run.seed,
            state.folder,
            supervised,
            schedule.documents,
            self._epochs,
            solutions,
        )
        stages, earlier = list(enumerate(schedule.stages)), len(trainer.documents)
        if self._resumed:
            # An encoder is too costly to train twice. The stages from the last with gold get one more epoch each.
            last = max((i for i, stage in stages if has_gold(run.schema, Schedule([stage]).documents)), default=0)
            stages = [(i, replace(stage, settings={**stage.settings, "epochs": 1})) for i, stage in stages[last:]]
        for number, stage in stages:
            if self._resumed:
                trainer.take_over(stage.losses)
            trainer.train(stage, state.validation, self._title, schedule.views_of(number))
        self._epochs = trainer.chosen
        if self._may_resume and run.settings.fine_tune:
            self._resumed, self.resumes_with = trainer, run.encoder
        state.documents, state.history = trainer.documents[earlier:], trainer.history
        run.notes.update(trainer.measured)
        return trainer.model
