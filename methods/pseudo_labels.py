"""Pseudo-labelling from related domains (Yang et al. 2021, section 2.1).

Where posts have no author, we group them into users, each with as many words as a random training user. The open pools
have 260 posts a forum, and tables show how often each is used: above one, more users add weight and no text. On a task
with codes, added users join the label-only documents, so these methods include `multitask` there. `offtopic_gold` adds
only people of this run's training split.
"""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pydantic import Field

from bench import Document, Loss, Method, MethodSettings, Needs, Run, Task

from .multitask import LABEL_DEFAULTS, LabelOptions, with_uncoded


class ShareOptions(LabelOptions):
    share: float = Field(0.08, gt=0, le=10, description="Added documents, as a share of the gold training documents.")


class LevelOptions(ShareOptions):
    level: str = Field("", description="Where added documents land: low, medium or a label. Empty is the method's own.")


def _dealt(pool: Sequence[Document], draw: random.Random) -> Iterator[Document]:
    """The shuffled pool, and when it runs out, the pool shuffled again."""
    while True:
        yield from draw.sample(pool, len(pool))


def added_users(run: Run, name: str, pool: Sequence[Document], count: int) -> list[Document]:
    """Users from a pool: whole where it has them, or else loose posts up to the words of a training user."""
    draw = run.random("added users", name)
    deck, users, used = _dealt(pool, draw), [], 0
    for number in range(count):
        parts = [next(deck)]
        missing = 0 if parts[0].id else draw.choice(run.train).words - parts[0].words
        while missing > 0:
            parts.append(next(deck))
            missing -= max(parts[-1].words, 1)
        segments = tuple(replace(segment, role=run.schema.ranked.role) for part in parts for segment in part.segments)
        users.append(Document(f"added from {name}: {number}", segments, parts[0].label, added=True))
        used += len(parts)
    run.notes[f"uses of each text in {name}"] = used / len(pool)
    return users


class AddedUsers(Method):
    """Adds users from a pool. On a task with codes they join E, so it includes multi-task learning there."""

    citation = "Yang et al. 2021, section 2.1"
    Options: type[MethodSettings] = ShareOptions
    defaults = LABEL_DEFAULTS
    search: Mapping[str, Sequence[float | str]] = {"share": (0.02, 0.04, 0.08, 0.16, 0.32)}

    def added(self, run: Run, count: int) -> Sequence[Document]:
        raise NotImplementedError

    def training_set(self, run: Run, documents: Sequence[Document]) -> Sequence[Document]:
        added = self.added(run, max(1, round(self.options.share * len(run.train))))
        run.notes["added documents"] = run.notes.get("added documents", 0) + len(added)
        return [*(with_uncoded(run, documents) if run.schema.segment_heads else documents), *added]

    def losses(self, run: Run) -> Sequence[Loss]:
        return [run.label_loss(self.options.lambda_e)] if run.schema.segment_heads else []


class PseudoLabel(AddedUsers):
    Options: type[MethodSettings] = LevelOptions
    levels: dict[str, str] = {}
    """Pool → the level of its users."""

    def _label(self, task: Task, pool: str) -> str | None:
        level = (self.options.level or self.levels[pool]).strip().casefold()
        return {**{label.casefold(): label for label in task.schema.labels}, **task.levels}.get(level)

    def why_not(self, task: Task) -> str | None:
        for pool in self.levels:
            if self._label(task, pool) is None:
                level, labels = self.options.level or self.levels[pool], ", ".join(task.schema.labels)
                return f"the task has no level '{level}' (use --set level=LABEL, one of {labels})"
        return None

    def counts(self, total: int) -> Sequence[int]:
        return [total]

    def pool(self, run: Run, name: str) -> Sequence[Document]:
        return run.pool(name)

    def added(self, run: Run, count: int) -> Sequence[Document]:
        return [
            replace(user, id=f"{user.id} as {self._label(run.task, pool)}", label=self._label(run.task, pool))
            for pool, users in zip(self.levels, self.counts(count), strict=True)
            for user in added_users(run, pool, self.pool(run, pool), users)
        ]


class Depression(PseudoLabel):
    """Adds r/depression users as medium risk."""

    name = "pl_depression"
    needs = Needs(labels=True, pools=("depression",), gradients=False)
    levels = {"depression": "medium"}


class Anxiety(PseudoLabel):
    """Adds r/Anxiety users as low risk."""

    name = "pl_anxiety"
    needs = Needs(labels=True, pools=("anxiety",), gradients=False)
    levels = {"anxiety": "low"}


class DepressionAndAnxiety(PseudoLabel):
    """Adds both, to the same total."""

    name = "pl_depression_anxiety"
    needs = Needs(labels=True, pools=("depression", "anxiety"), gradients=False)
    levels = {"depression": "medium", "anxiety": "low"}
    search = {**PseudoLabel.search, "mix": ("1:5", "1:2", "1:1", "2:1", "5:1")}

    class Options(LevelOptions):
        mix: str = Field("1:2", pattern=r"^[1-9]\d*:[1-9]\d*$", description="Depression : anxiety users.")

    def counts(self, total: int) -> Sequence[int]:
        depression, anxiety = map(int, self.options.mix.split(":"))
        first = round(total * depression / (depression + anxiety))
        return first, total - first


class OffTopic(PseudoLabel):
    """Adds users of unrelated forums as low risk."""

    name = "pl_offtopic"
    needs = Needs(labels=True, pools=("offtopic",), gradients=False)
    levels = {"offtopic": "low"}


class Placebo(PseudoLabel):
    """Control: `pl_depression`'s number, label and pool size, with off-topic text."""

    name = "pl_placebo"
    kind = "control"
    needs = Needs(labels=True, pools=("offtopic", "depression"), gradients=False)
    levels = {"offtopic": "medium"}

    def pool(self, run: Run, name: str) -> Sequence[Document]:
        return run.random("placebo").sample(run.pool(name), min(len(run.pool(name)), len(run.pool("depression"))))


class OffTopicGold(AddedUsers):
    """Adds training users' posts in unrelated forums, with their own gold labels."""

    name = "offtopic_gold"
    needs = Needs(labels=True, pools=("offtopic_gold",), pools_of_same_people=True, gradients=False)

    def added(self, run: Run, count: int) -> Sequence[Document]:
        gold = {document.id: document.label for document in (*run.train, *run.uncoded) if document.label}
        pool = [replace(user, label=gold[user.id]) for user in run.pool("offtopic_gold") if user.id in gold]
        return added_users(run, "offtopic_gold", pool, count)
