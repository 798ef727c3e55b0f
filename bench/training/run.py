"""What a method is handed. It holds no test data, and no validation labels unless the method declared the need."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from bench.data.documents import Document, Segment
from bench.data.heads import Head
from bench.data.schema import Schema
from bench.data.splits import Split, into_folds
from bench.data.task import Task
from bench.data.votes import Poll
from bench.exceptions import RunError
from bench.model.encoder import Encoder
from bench.model.features import Vectors
from bench.settings import Settings
from bench.storage import derive_seed
from bench.training.features import Features, layer_emphasis, mean_vectors, unit_segments
from bench.training.loop import History
from bench.training.losses import Loss, Supervised
from bench.training.stage import Stage, Teacher
from bench.training.validation import Validation


@dataclass
class FitState:
    """The engine's side of one call of `Learner.fit`. The network changes the last three, as its hooks direct."""

    split: Split
    pretrained: Encoder
    folder: Path
    """A place for checkpoints, which does not exist yet."""
    validation_on: Callable[[str, Sequence[Document] | None], Validation]
    """Makes the validation for a metric, and the documents to take it on (None: the validation split)."""
    documents: Sequence[Document]
    validation: Validation
    history: History = field(default_factory=History)


@dataclass
class Run:
    """One method on one task with one seed. Its documents are prepared: cut into passages, and split into sentences."""

    task: Task
    settings: Settings
    seed: int
    train: tuple[Document, ...]
    """The gold training documents: U, on a task with codes."""
    uncoded: tuple[Document, ...]
    """All the other training documents: `label_only` and `unlabelled` together."""
    encoder: Encoder
    """The pretrained encoder. Only a learner is given the adapted one."""
    _pools: Mapping[str, tuple[Document, ...]] = field(default_factory=dict)
    _granted: Mapping[str, tuple[Document, ...]] = field(default_factory=dict)
    notes: dict[str, float] = field(default_factory=dict)
    """Numbers that go into the record, and stand beside the score."""
    _supervised: Supervised | None = None
    _teach: Callable[[Sequence[Document]], Teacher] | None = None
    _train_encoder: Callable[[Encoder, Stage], Encoder] | None = None
    _adapted: list[Encoder] = field(default_factory=list)
    """What each call of `masked_language_model` returned in the first fit."""
    _calls: Iterator[int] = field(default_factory=count)
    """The numbers of those calls in this fit."""
    _fit: FitState | None = None

    @property
    def schema(self) -> Schema:
        return self.task.schema

    @property
    def heads(self) -> tuple[Head, ...]:
        """All that the task predicts. It is ranked on `schema.ranked`."""
        return self.schema.heads

    @property
    def label_only(self) -> tuple[Document, ...]:
        """Training documents that have a label and no codes: E. A task without codes has none."""
        return tuple(document for document in self.uncoded if document.label is not None)

    @property
    def unlabelled(self) -> tuple[Document, ...]:
        """Training documents that have no gold at all."""
        return tuple(document for document in self.uncoded if document.label is None)

    @property
    def width(self) -> int:
        """The width of `Output.documents` and `Output.segments`."""
        context_width = self.settings.context_width if self.settings.context_layers else 0
        return context_width or self.settings.shared_width or self.encoder.width

    def features(self, head: Head, documents: Sequence[Document]) -> Features:
        """The units' frozen vectors, standardised. Their gold, or else their targets, weighs the layers."""
        emphasis = layer_emphasis(self.encoder, self.schema, documents)
        return Features.of(self.unit_vectors(head, documents), emphasis)

    def unit_vectors(self, head: Head, documents: Sequence[Document]) -> Vectors:
        """The units' frozen vectors as they are: [units, the encoder's width]."""
        return mean_vectors(self.encoder, unit_segments(head, documents))

    def poll(self, head: Head, documents: Sequence[Document]) -> Poll:
        """The votes on the documents' units."""
        return Poll.of(head, documents, declared=self.task.labellers)

    def train_encoder(self, encoder: Encoder, stage: Stage) -> Encoder:
        """`encoder` after fine-tuning on an objective of the method's own. The losses read its own pooled vectors."""
        assert self._train_encoder is not None
        return self._train_encoder(encoder, stage)

    def pool(self, name: str) -> tuple[Document, ...]:
        """A pool named in the method's `needs`, less all validation and test text. An absent optional one is empty."""
        if name not in self._pools:
            raise RunError(f"The method reads the pool '{name}' without naming it in its `needs`.")
        return self._pools[name]

    @property
    def validation(self) -> tuple[Document, ...]:
        return self._privilege("validation_labels")

    @property
    def hidden(self) -> tuple[Document, ...]:
        """The documents of `uncoded` whose gold the task or a budget hides, with that gold."""
        return self._privilege("hidden_codes")

    def _privilege(self, need: str) -> tuple[Document, ...]:
        if need not in self._granted:
            raise RunError(f"Only a control may read that: declare `Needs({need}=True)`.")
        return self._granted[need]

    def random(self, *purpose: str | int) -> random.Random:
        """A generator that depends on the seed and the purpose alone."""
        return random.Random(derive_seed(self.seed, *purpose))

    def folds(self, documents: Sequence[Document], count: int) -> list[int]:
        """Each document's fold, for cross-validation. A group stays whole, and each label is spread evenly."""
        places = {d.id: i for i, fold in enumerate(into_folds(documents, count, self.seed)) for d in fold}
        return [places.get(document.id, 0) for document in documents]

    def label_loss(self, weight: float) -> Loss:
        """L_E: cross-entropy on E's labels, and on U's under `labels_of_u` or where there is no E."""
        return (self._supervised or Supervised(self.schema)).label_loss(weight)

    def teacher(self, documents: Sequence[Document]) -> Teacher:
        """The run's learner, fitted on these documents and calibrated. A learner's own teacher is the network."""
        if self._teach is None:
            raise RunError("A selector has no validation gold, so no `run.teacher`. Fit a learner on `run.train`.")
        return self._teach(documents)

    def masked_language_model(
        self,
        encoder: Encoder,
        segments: Sequence[Segment],
        *,
        rate: float,
        lr: float,
        epochs: int,
        batch_size: int,
        tokens: int,
    ) -> Encoder:
        """`encoder` after masked-language-model training on at most `tokens` tokens (0: no limit) of the segments."""
        from bench.training.adaptation import Recipe, adapt

        if (call := next(self._calls)) == len(self._adapted):  # it reads no gold, so a later fit has nothing to add
            self._adapted.append(adapt(encoder, segments, Recipe(rate, lr, epochs, batch_size, tokens), self.seed))
        return self._adapted[call]
