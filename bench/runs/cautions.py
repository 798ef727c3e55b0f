"""What a reader of a run's scores must be told. It names no file, so a record can keep it."""

from collections.abc import Iterator, Sequence

from scipy.special import bdtr

from bench.data.labellers import unanswered
from bench.data.repeats import leak_warnings
from bench.runs.plan import Plan

_CHANCE = 0.001


def _unseen_labels(plan: Plan) -> Iterator[str]:
    """A small budget can miss a rare label altogether."""
    split = plan.split()
    seen = {document.label for document in (*split.train, *split.uncoded) if document.label}
    if seen and (labels := set(plan.task.schema.labels) - seen):
        yield (
            f"{plan.task.name}: some runs have no gold training document with the label {', '.join(sorted(labels))}. "
            "Gold alone cannot teach it, so where it is tested it lowers macro_f1. Raise the budget, or merge labels."
        )


def _unanswered(plan: Plan) -> Iterator[str]:
    """Labellers that abstain on most of the test."""
    split, labellers = plan.split(), (plan.task.labellers, plan.labellers)
    for head in plan.task.schema.heads:
        training, test = head.units([*split.train, *split.uncoded]), head.units(split.test)
        is_voted_on = unanswered(head, training, *labellers) < len(training)
        if is_voted_on and unanswered(head, test, *labellers) > len(test) / 2:
            whose = f" of {plan.resolved.settings.labellers}" if plan.resolved.settings.labellers else ""
            yield f"{plan.task.name}: most test {head.unit}s have no vote{whose}, and are scored all the same."


def unasked_test(plan: Plan) -> str | None:
    """Why a method that reads test votes cannot be scored, where its labellers were plainly not asked about the test.

    That is where under a quarter of the expected test documents have a vote, and chance cannot explain it.
    """
    if not plan.composition.reads_test_votes:
        return None
    split, labellers = plan.split(), (plan.task.labellers, plan.labellers)
    for head in plan.task.schema.heads:
        training, test = (
            [unanswered(head, units, *labellers) < len(units) for d in part if (units := head.units([d]))]
            for part in ((*split.train, *split.uncoded), split.test)
        )
        rate = sum(training) / max(len(training), 1)
        if sum(test) < rate * len(test) / 4 and bdtr(sum(test), len(test), rate) < _CHANCE:
            return (
                f"{rate:.0%} of the training documents have votes, but only {sum(test):,} of the {len(test):,} test "
                "documents (add their votes, or choose other labellers with --set labellers=NAME)"
            )
    return None


def run_warnings(plans: Sequence[Plan]) -> list[str]:
    drawn = {(plan.corpus, plan.budget, plan.job.seed): plan for plan in plans if not plan.selector}
    reading = {(p.corpus, *p.labellers): p for p in plans if p.composition.reads_test_votes}
    by_check = [
        *map(_unseen_labels, drawn.values()),
        *map(_unanswered, reading.values()),
        *map(leak_warnings, dict.fromkeys(plan.corpus for plan in plans)),
    ]
    return list(dict.fromkeys(message for messages in by_check for message in messages))
