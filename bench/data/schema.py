"""What a task predicts, and how that is scored."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bench.data.documents import Document
from bench.data.heads import CODES, LABEL, Head, Targets
from bench.logic.language import Names, Rule, parse_rules


@dataclass(frozen=True)
class Schema:
    """A task's heads, rules and metrics. Records and saved models carry it."""

    labels: tuple[str, ...] = ()
    """The classes of the head `label`, on documents. Lowest first."""
    codes: tuple[str, ...] = ()
    """The classes of the head `codes`, of which a segment has any number."""
    coded_role: str | None = None
    """The role of the head `codes`; None where every segment is coded."""
    rules: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Group → rules, as text. The no_code group comes by itself."""
    metric: str = ""
    """What ranks methods and chooses the epoch: by default the `ranked` head's macro_f1 if it is exclusive, else its
    micro_f1."""
    positive_sets: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Name → labels; adds `<name>_f1`, the F1 of those labels taken together."""
    graded: bool = False
    """Adds the graded precision, recall and F1."""
    ordered: bool = False
    """The labels are levels of one scale. Adds `kappa`."""
    counts_absent: bool = False
    """A macro average counts, as 0, a class that is in neither the gold nor the predictions. CLPsych's does."""
    named_heads: tuple[Head, ...] = ()
    """Further heads on segments, as in `Head("act", ("question", "other"), exclusive=True, role="therapist")`."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "metric", self.metric or self.prefix(self.ranked) + self.ranked.usual_metric)

    @cached_property
    def label(self) -> Head:
        """The head on documents. It has no classes where the task has no labels."""
        return Head(LABEL, self.labels, exclusive=True, unit="document")

    @cached_property
    def segment_heads(self) -> tuple[Head, ...]:
        heads = [*([Head(CODES, self.codes, False, self.coded_role)] if self.codes else []), *self.named_heads]
        among = tuple(output for head in heads for output in head.outputs) if len(heads) > 1 else ()
        return tuple(replace(head, among=among) for head in heads)

    @cached_property
    def heads(self) -> tuple[Head, ...]:
        return (self.label, *self.segment_heads) if self.labels else self.segment_heads

    @property
    def gold_heads(self) -> tuple[Head, ...]:
        """The heads that an expert codes and a budget pays for: those on segments, or else the label."""
        return self.segment_heads or (self.label,)

    @property
    def ranked(self) -> Head:
        """The head that the task is about: the first on segments, or else the label."""
        return self.gold_heads[0]

    def head(self, name: str) -> Head:
        return next(head for head in (self.label, *self.segment_heads) if head.name == name)

    def prefix(self, head: Head) -> str:
        """What the names of a head's metrics start with."""
        if head.name == LABEL:
            return "document_" if self.segment_heads else ""
        return head.full_name("")

    def head_of(self, metric: str) -> Head:
        """The head that a metric reads."""
        return next((h for h in self.heads if self.prefix(h) and metric.startswith(self.prefix(h))), self.ranked)

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        """The columns of a prediction on segments: each head's outputs in turn."""
        return tuple(output for head in self.segment_heads for output in head.outputs)

    @cached_property
    def segment_classes(self) -> tuple[str, ...]:
        """Those of `outputs` that are classes, and not no_code."""
        return tuple(name for head in self.segment_heads for name in head.full_names)

    @property
    def blank(self) -> NDArray[np.bool_]:
        """[outputs]: a segment with no class, on which only the no_code outputs are on."""
        return np.array([output not in self.segment_classes for output in self.outputs], bool)

    @property
    def one_of_columns(self) -> tuple[slice, ...]:
        """The outputs of each exclusive head on segments."""
        return tuple(head.columns for head in self.segment_heads if head.exclusive)

    @property
    def one_of(self) -> NDArray[np.bool_]:
        """[outputs]: those of exclusive heads."""
        return np.array([head.exclusive for head in self.segment_heads for _ in head.outputs], bool)

    @property
    def has_passages(self) -> bool:
        """Whether texts are cut into passages. Where segments have heads, each must stay whole."""
        return not self.segment_heads

    @cached_property
    def coded_roles(self) -> tuple[str, ...]:
        """The roles that its heads name."""
        return tuple(dict.fromkeys(head.role for head in self.segment_heads if head.role))

    def coded_positions(self, document: Document) -> list[int]:
        """The segments that some head is about. They are the rows of a prediction on segments."""
        roles = {head.role for head in self.segment_heads}
        return [i for i, segment in enumerate(document.segments) if None in roles or segment.role in roles]

    def applies(self, documents: Sequence[Document]) -> NDArray[np.bool_]:
        """[coded segments, outputs]: whether an output's head is about that segment."""
        roles = [d.segments[i].role for d in documents for i in self.coded_positions(d)]
        table = np.zeros((len(roles), len(self.outputs)), bool)
        for head in self.segment_heads:
            table[:, head.columns] = np.array([head.role in (None, role) for role in roles], bool)[:, None]
        return table

    def segment_targets(self, documents: Sequence[Document]) -> Targets:
        """All the heads' targets side by side, with a row for each coded segment."""
        if len(self.segment_heads) == 1:
            return self.segment_heads[0].targets(documents)
        applies, soft = self.applies(documents), False
        values, asked, weights = np.zeros(applies.shape, np.float32), np.zeros_like(applies), np.ones(len(applies))
        for head in self.segment_heads:
            rows, part = applies[:, head.columns.start], head.targets(documents)
            values[rows, head.columns], asked[rows, head.columns], weights[rows] = part.values, part.asked, part.weights
            soft |= part.soft
        return Targets(values, np.asarray(asked.any(1)), weights.astype(np.float32), soft, asked)

    def is_gold(self, document: Document) -> bool:
        """Whether it has gold on its segments or, on a task with no head there, a label."""
        return document.coded if self.segment_heads else document.label is not None

    @cached_property
    def parsed_rules(self) -> tuple[Rule, ...]:
        heads = tuple(Names(h.name, h.classes, h.outputs, h.role) for h in self.segment_heads)
        return parse_rules(self.rules, heads, self.labels)

    @property
    def rule_groups(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(rule.group for rule in self.parsed_rules))

    def ruled_out(self, label: str) -> tuple[str, ...]:
        """The segments' classes that the joint rules forbid under a label."""
        from bench.logic.crisp import ruled_out

        return tuple(self.outputs[i] for i in ruled_out(self.parsed_rules, self.blank, self.labels.index(label)))

    def needed(self, label: str) -> tuple[str, ...]:
        """The segments' classes that the joint rules demand somewhere in a document with a label."""
        from bench.logic.crisp import needed

        return tuple(self.outputs[i] for i in needed(self.parsed_rules, self.blank, self.labels.index(label)))

    def declared(self) -> dict[str, object]:
        """The fields that are not at their defaults, so that a field added later changes no key."""
        defaults = {f.name: f.default for f in fields(self)}
        return {name: value for name, value in asdict(self).items() if value != defaults[name] and value != {}}
