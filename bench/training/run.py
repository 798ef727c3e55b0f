"""What a method is handed. It holds no test data, and no validation labels unless the method declared the need."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from bench.data.documents import Document, Segment
from bench.data.heads import Head
from bench.data.schema import Schema
from bench.data.task import Task
from bench.data.votes import Poll
from bench.exceptions import RunError
from bench.model.encoder import Encoder
from bench.model.features import Vectors
from bench.settings import Settings
from bench.storage import derive_seed
from bench.training.features import Features, layer_emphasis, mean_vectors, unit_segments
from bench.training.losses import Loss, Supervised
from bench.training.stage import Stage, Teacher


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
    """The pretrained encoder, before any adaptation."""
    _pools: Mapping[str, tuple[Document, ...]]
    _granted: Mapping[str, tuple[Document, ...]]
    _supervised: Supervised
    _teach: Callable[[Sequence[Document]], Teacher]
    notes: dict[str, float] = field(default_factory=dict)
    """Numbers that go into the record, and stand beside the score."""
    _train_encoder: Callable[[Encoder, Stage], Encoder] | None = None
    _adapted: list[Encoder] = field(default_factory=list)
    """What each call of `masked_language_model` has returned."""
    _adapted_before: Sequence[Encoder] = ()
    """The same in the fit before, where this one is a refit."""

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
        """Of `Output.documents` and `Output.segments`."""
        own = (self.settings.context_width if self.settings.context_layers else 0) or self.settings.shared_width
        return own or self.encoder.width

    def document_vectors(self, documents: Sequence[Document]) -> Vectors:
        """[N, the encoder's width]: the mean of each one's frozen segment vectors."""
        return mean_vectors(self.encoder, [document.segments for document in documents])

    def features(self, head: Head, documents: Sequence[Document]) -> Features:
        """Their units' frozen vectors, standardised. Their gold, or else their targets, weighs the layers."""
        emphasis = layer_emphasis(self.encoder, self.schema, documents)
        return Features.of(self.unit_vectors(head, documents), emphasis)

    def unit_vectors(self, head: Head, documents: Sequence[Document]) -> Vectors:
        """[units, the encoder's width], as they are."""
        return mean_vectors(self.encoder, unit_segments(head, documents))

    def poll(self, head: Head, documents: Sequence[Document]) -> Poll:
        """The votes on their units."""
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
        """Those of `uncoded` whose gold the task or a budget hides, with that gold."""
        return self._privilege("hidden_codes")

    def _privilege(self, need: str) -> tuple[Document, ...]:
        if need not in self._granted:
            raise RunError(f"Only a control may read that: declare `Needs({need}=True)`.")
        return self._granted[need]

    def random(self, *purpose: str | int) -> random.Random:
        """A generator that depends on the seed and the purpose alone."""
        return random.Random(derive_seed(self.seed, *purpose))

    def label_loss(self, weight: float) -> Loss:
        """L_E: cross-entropy on E's labels, and on U's under `labels_of_u` or where there is no E."""
        return self._supervised.label_loss(weight)

    def teacher(self, documents: Sequence[Document]) -> Teacher:
        """Fits the learner on these documents, and returns its `documents → probabilities`."""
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

        if len(self._adapted) < len(self._adapted_before):  # it reads no gold, so a refit has nothing to add
            self._adapted.append(self._adapted_before[len(self._adapted)])
        else:
            self._adapted.append(adapt(encoder, segments, Recipe(rate, lr, epochs, batch_size, tokens), self.seed))
        return self._adapted[-1]
