"""What a task predicts, and how that is scored."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Literal

from bench.data.documents import Document
from bench.logic.language import NO_CODE, Rule, parse_rules


@dataclass(frozen=True)
class Schema:
    """What a task predicts, and how that is scored. Records and saved models carry it."""

    labels: tuple[str, ...] = ()
    """Lowest first."""
    codes: tuple[str, ...] = ()
    coded_role: str | None = None
    """None where every segment is coded."""
    rules: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Group → rules, as text. The no_code group comes by itself."""
    metric: str = ""
    """What ranks methods and chooses the epoch: by default micro_f1 with codes, and macro_f1 without."""
    positive_sets: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Name → labels; adds `<name>_f1`, the F1 of those labels taken together."""
    graded: bool = False
    """Adds the graded precision, recall and F1."""
    ordered: bool = False
    """The labels are levels of one scale. Adds `kappa`."""
    counts_absent: bool = False
    """A macro average counts, as 0, a class that is in neither the gold nor the predictions. CLPsych's does."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "metric", self.metric or ("micro_f1" if self.codes else "macro_f1"))

    @property
    def outputs(self) -> tuple[str, ...]:
        """The columns of the code head: the codes, then no_code."""
        return (*self.codes, NO_CODE) if self.codes else ()

    @property
    def has_passages(self) -> bool:
        """Whether texts are cut into passages. Where segments have codes, each must stay whole."""
        return not self.codes

    @cached_property
    def parsed_rules(self) -> tuple[Rule, ...]:
        return parse_rules(self.rules, self.codes, self.labels)

    @property
    def rule_groups(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(rule.group for rule in self.parsed_rules))

    def ruled_out(self, label: str) -> tuple[str, ...]:
        """The codes that the joint rules forbid under a label."""
        from bench.logic.crisp import ruled_out

        return tuple(self.codes[i] for i in ruled_out(self.parsed_rules, len(self.codes), self.labels.index(label)))

    def declared(self) -> dict[str, object]:
        """The fields that are not at their defaults, so that a field added later changes no key."""
        defaults = {f.name: f.default for f in fields(self)}
        return {name: value for name, value in asdict(self).items() if value != defaults[name] and value != {}}

    def is_gold(self, document: Document) -> bool:
        """Whether it has what the task is ranked on: codes or, on a task without codes, a label."""
        return document.coded if self.codes else document.label is not None

    def head_of(self, metric: str) -> Literal["label", "codes"]:
        """The head that a metric reads."""
        return "codes" if self.codes and not metric.startswith("document_") else "label"

    def coded_positions(self, document: Document) -> list[int]:
        """Where the coded role speaks: the segments that get code predictions."""
        if not self.codes:
            return []
        return [i for i, segment in enumerate(document.segments) if self.coded_role in (None, segment.role)]
