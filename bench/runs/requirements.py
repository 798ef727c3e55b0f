"""Why a method cannot run on a task: by what the task declares, or by what its data turns out to hold."""

from collections.abc import Collection, Sequence

from bench.data.labellers import owner_of, voters_of
from bench.data.task import Task
from bench.interrupts import stop_if_interrupted
from bench.records.upgrades.plug_ins import OLD_HOOKS, has_old_hooks
from bench.runs import plugins
from bench.runs.plan import Plan
from bench.runs.zero_shot import described
from bench.training.label_model import LabelModel
from bench.training.method import Method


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


def unmet_by_data(plan: Plan) -> str | None:
    split, needs = plan.split(), [method.needs for method in plan.resolved.methods]
    training = *split.train, *split.uncoded
    if not split.train and any(need.gold for need in needs):
        return "it needs gold training documents"
    labellers = plan.task.labellers
    if plan.composition.reads_votes:
        voting = {*described(labellers), *(owner_of(voter, labellers) for voter in voters_of(training))}
        if voting.isdisjoint(plan.labellers):
            whose = f" of {plan.resolved.settings.labellers}" if plan.resolved.settings.labellers else ""
            return f"no training document has a vote{whose}"
    if not split.hidden and any(need.hidden_codes for need in needs):
        return "no gold is hidden at this budget"
    if not split.label_only and (plan.resolved.settings.label_noise or any(need.uncoded for need in needs)):
        return "it needs training documents with a label and no codes"
    people = {document.id for document in training if document.label}
    if not people and any(need.labels and need.gold for need in needs):
        return "no training document has a label"
    for name in (name for need in needs if need.pools_of_same_people for name in need.pools):
        if people.isdisjoint(document.id for document in plan.corpus.pool(name)):
            return f"no `document` of the pool '{name}' is the id of a labelled training document"
    taught = any(isinstance(m, LabelModel) and m.learns_from_gold for m in plan.resolved.methods)
    if taught and not split.uncoded and not any(need.test_votes for need in needs):
        return "it needs unlabelled text (cut the gold with --gold)"
    lacking = [need for need in needs if need.unlabelled_text and plan.pools.keys().isdisjoint(need.optional_pools)]
    if lacking and not split.uncoded:
        pool = "give some with --pool unlabelled=FILE, or " if any(need.optional_pools for need in lacking) else ""
        return f"it needs unlabelled text ({pool}cut the gold with --gold)"
    return None
