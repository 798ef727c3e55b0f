"""Random search for one run. A trial sees that seed's validation split, and is never scored on test data."""

import json
import math
import random
from contextlib import suppress

from bench.display.console import say
from bench.exceptions import Diverged, RunError
from bench.model.hardware import on_main, processes
from bench.records.record import Tuning
from bench.runs.plan import Plan
from bench.runs.trial import fit, forget, validation_score
from bench.settings import Value
from bench.storage import derive_seed, write_text


def candidates(plan: Plan) -> list[dict[str, Value]]:
    """The untuned settings, then distinct random draws. Settings that the user fixed are not searched."""
    resolved, fixed = plan.resolved, {name.rpartition(".")[2] for name in plan.job.options.settings}
    ranges = {name: values for name, values in resolved.ranges.items() if name not in fixed}
    trials = [{name: resolved.values[name] for name in ranges}]
    # Each setting has its own stream, so all methods try the same learning rates as far as they can.
    draws = {name: random.Random(derive_seed(plan.job.seed, "search", name)) for name in ranges}
    while len(trials) < min(plan.job.trials, math.prod(len(set(values)) for values in ranges.values())):
        trial = {name: draws[name].choice(values) for name, values in ranges.items()}
        if trial not in trials:
            trials.append(trial)
    return trials


def _score(trial: Plan, number: int) -> float | None:
    """A trial's validation score, or None if it diverges. It is kept, so a search can be interrupted."""
    path = trial.path.parent / "trials" / f"{trial.key}.json"

    def kept() -> list[float | None]:
        with suppress(OSError, ValueError, KeyError, TypeError):
            score = json.loads(path.read_text(encoding="utf-8"))["validation"]
            return [None if score is None else float(score)]
        return []

    if trial.job.options.force:
        on_main(lambda: forget(trial))
    elif scores := on_main(kept):
        return scores[0]
    score = None
    try:
        score = next(iter(validation_score(trial, fit(trial, may_refit=False)[0]).values()), None)
        say(f"{trial.title}, trial {number}: validation {'none' if score is None else format(score, '.3f')}")
    except RunError as error:
        if processes().num_processes > 1 and not isinstance(error, Diverged):
            raise
        say(f"{trial.title}, trial {number}: {error}")
    on_main(lambda: write_text(path, json.dumps({"format": 1, "validation": score})))
    forget(trial)
    return score


def search(plan: Plan) -> Tuning:
    tried = candidates(plan)
    scores = [_score(plan.with_settings(values), number) for number, values in enumerate(tried, 1)]
    best = max(range(len(tried)), key=lambda i: scores[i] or 0)
    return Tuning(trials=plan.job.trials, chosen=tried[best], tried=tried, validation=scores)
