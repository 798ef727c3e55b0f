"""The stages in which the network is trained, as the methods' hooks describe them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from bench.data.documents import Document
from bench.training.hook_checks import check_views
from bench.training.method import Method, overrides
from bench.training.run import Run
from bench.training.stage import Stage, Views

FixedViews = Mapping[str, Mapping[str, Document]]
"""The views that never change: name → document id → view."""


@dataclass(frozen=True)
class Schedule:
    stages: Sequence[Stage]
    views: FixedViews = field(default_factory=dict)

    @classmethod
    def of(cls, methods: Sequence[Method], run: Run, documents: Sequence[Document]) -> "Schedule":
        def epoch_views(viewed: Sequence[Document], epoch: int) -> Views:
            return {name: view for m in methods for name, view in m.epoch_views(run, viewed, epoch).items()}

        losses = [loss for method in methods for loss in method.losses(run)]
        drawn = epoch_views if any(overrides(method, "epoch_views") for method in methods) else None
        stages = [Stage(documents, losses, views=drawn, inherits=True)]
        for stage in (stage for method in methods for stage in method.later_stages(run)):
            if stage.inherits:
                stage = replace(stage, losses=[*losses, *stage.losses], views=stage.views or drawn)
            stages.append(stage)
        viewed = cls([stage for stage in stages if stage.inherits]).documents
        gold = list({document.id: document for document in viewed if not document.added}.values())
        return cls(stages, {method.name: views for method in methods if (views := _views(method, run, gold))})

    @property
    def documents(self) -> list[Document]:
        """The documents of those stages that know them before training."""
        return [document for stage in self.stages if not callable(stage.documents) for document in stage.documents]

    def views_of(self, stage: int) -> FixedViews:
        return self.views if self.stages[stage].inherits else {}

    def without(self, held_out: Sequence[Document]) -> "Schedule":
        """The same schedule, whose first stage does not train on these documents."""
        names, first = {document.id for document in held_out}, self.stages[0]
        kept = [document for document in Schedule([first]).documents if document.id not in names]
        return replace(self, stages=[replace(first, documents=kept), *self.stages[1:]])


def _views(method: Method, run: Run, gold: Sequence[Document]) -> dict[str, Document]:
    views = method.views(run, gold)
    if views is None:
        return {}
    check_views(views, gold, True, method.name)
    pairs = [pair for view, d in zip(views, gold, strict=True) for pair in zip(view.segments, d.segments, strict=True)]
    run.notes[f"segments changed by {method.name}"] = sum(a.text != b.text for a, b in pairs) / max(len(pairs), 1)
    return {document.id: view for document, view in zip(gold, views, strict=True)}
