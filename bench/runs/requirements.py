"""What stands against a run, in its task's declaration or data: reasons to refuse it, and warnings on its scores."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain

from scipy.special import bdtr

from bench.data.labellers import owner_of, unanswered, voters_of
from bench.data.repeats import leak_warnings
from bench.data.tables.dialects import confirming
from bench.data.task import Task
from bench.data.wrench import WrenchFolder
from bench.interrupts import stop_if_interrupted
from bench.records.upgrades.plug_ins import OLD_HOOKS, has_old_hooks
from bench.runs import plugins
from bench.runs.plan import Plan
from bench.runs.zero_shot import described
from bench.training.label_model import LabelModel
from bench.training.method import Method

_CHANCE = 0.001
_STRAY_GAPS = 0.05
"""The share of the scored units on which no labeller may have been asked."""


def unmet_by_task(methods: Sequence[Method], task: Task, pools: Collection[str], budget: bool = False) -> str | None:
    schema = task.schema
    for method in methods:
        needs = method.needs
        unmet = {
            OLD_HOOKS: has_old_hooks(method),
            "it needs a task with codes on its segments": needs.codes and not schema.segment_heads,
            "it needs a task with labellers": needs.votes and not (task.labellers or task.crowd),
            "it needs a task without codes": needs.no_codes and bool(schema.segment_heads),
            "it needs a task with document labels": needs.labels and not schema.labels,
            "it needs a task that hides codes, or a budget (--gold or --labels)": needs.hidden_codes
            and not (task.hides_codes or budget or task.default_gold),
            "it needs unlabelled text (give a pool, or cut the gold with --gold)": needs.unlabelled_text
            and task.all_gold
            and not (budget or set(needs.optional_pools) & set(pools)),
            **{f"the task has no '{g}' rules": g not in schema.rule_groups for g in needs.rule_groups},
            **{f"it needs the pool '{p}' (give one with --pool {p}=FILE)": p not in pools for p in needs.pools},
        }
        try:
            if reason := next(filter(unmet.get, unmet), None) or method.why_not(task):
                return reason
        except Exception as error:
            stop_if_interrupted(error)
            return f"its `why_not` is broken ({plugins.describe(error)})"
    return None


def unmet_by_data(plan: Plan) -> Iterator[str]:
    split, needs, labellers = plan.split(), [method.needs for method in plan.resolved.methods], plan.task.labellers
    training, settings, chosen = (*split.train, *split.uncoded), plan.resolved.settings, plan.labellers
    if not split.train and any(need.gold for need in needs):
        yield "it needs gold training documents"
    if plan.composition.reads_votes:
        voting = {*described(labellers), *(owner_of(voter, labellers) for voter in voters_of(training))}
        if voting.isdisjoint(chosen):
            yield "no training document has a vote" + f" of {settings.labellers}" * bool(settings.labellers)
        by_name = isinstance(plan.task, WrenchFolder)  # it has no task file
        is_confirmed = "accurate_votes" in plan.task.confirmed or (by_name and settings.labellers)
        copiers = plan.corpus.gold_copiers if split.test and not is_confirmed else {}
        remedy = "name it there" if by_name else confirming("accurate_votes")
        for name in filter(copiers.__contains__, chosen):
            yield (
                f"{copiers[name]}, as a copy of it would (remove that labeller, choose others with --set "
                f"labellers=NAME or, if its votes and the gold were made apart, {remedy})"
            )
    if not split.hidden and any(need.hidden_codes for need in needs):
        yield "no gold is hidden at this budget"
    if not split.label_only and (settings.label_noise or any(need.uncoded for need in needs)):
        yield "it needs training documents with a label and no codes"
    people = {document.id for document in training if document.label}
    if not people and any(need.labels and need.gold for need in needs):
        yield "no training document has a label"
    for name in (name for need in needs if need.pools_of_same_people for name in need.pools):
        if people.isdisjoint(document.id for document in plan.corpus.pool(name)):
            yield f"no `document` of the pool '{name}' is the id of a labelled training document"
    taught = any(isinstance(m, LabelModel) and m.learns_from_gold for m in plan.resolved.methods)
    lacking = [need for need in needs if need.unlabelled_text and plan.pools.keys().isdisjoint(need.optional_pools)]
    if not split.uncoded and (lacking or (taught and not plan.composition.reads_test_votes)):
        pool = "give some with --pool unlabelled=FILE, or " if any(need.optional_pools for need in lacking) else ""
        yield f"it needs unlabelled text ({pool}cut the gold with --gold)"
    for head in plan.task.schema.heads if plan.composition.reads_test_votes else ():
        trained, tested = (
            [unanswered(head, units, labellers, chosen) < len(units) for d in part if (units := head.units([d]))]
            for part in (training, split.test)
        )
        # The labellers were not asked about the test if it has under a quarter of the votes, and that is no chance.
        rate = sum(trained) / max(len(trained), 1)
        if sum(tested) < rate * len(tested) / 4 and bdtr(sum(tested), len(tested), rate) < _CHANCE:
            yield (
                f"{rate:.0%} of the training documents have votes, but only {sum(tested):,} of the {len(tested):,} "
                "test documents (add their votes, or choose other labellers with --set labellers=NAME)"
            )
        missing, total = plan.corpus.never_asked(head, chosen)
        if missing > _STRAY_GAPS * total:
            who = f"{settings.labellers} has" if settings.labellers else "its labellers have"
            yield (
                f"{who} no answer on {missing:,} of the {total:,} {head.unit}s that are scored, so those "
                'are guesses (add their votes or, if a labeller abstains there, give it `values = { "" = "" }`)'
            )


def run_warnings(plans: Sequence[Plan]) -> list[str]:
    """What a reader of these runs' scores must be told. It names no file, so a record can keep it."""
    messages = []
    for plan in {(plan.corpus, plan.budget, plan.job.seed): plan for plan in plans if not plan.selector}.values():
        task, split = plan.task, plan.split()
        seen = {document.label for document in (*split.train, *split.uncoded) if document.label}
        if seen and (unseen := ", ".join(sorted(set(task.schema.labels) - seen))):
            messages.append(
                f"{task.name}: some runs have no gold training document with the label {unseen}. Gold alone cannot "
                "teach it, so where it is tested it lowers macro_f1. Raise the budget, or merge labels."
            )
    leaks = map(leak_warnings, dict.fromkeys(plan.corpus for plan in plans))
    return list(dict.fromkeys(chain(messages, *leaks)))
