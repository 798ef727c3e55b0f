"""`bench tune`: a search of settings on validation data, with equal trials for each method."""

from dataclasses import replace
from typing import Unpack

from bench.commands._arguments import checked
from bench.commands.sweep import launched
from bench.display.result import Result, keeps_warnings
from bench.exceptions import InputError
from bench.runs.jobs import Methods, Tasks, make_jobs, method_specs
from bench.runs.launch.options import MAX_RUNS, Launch, SweepOptions
from bench.runs.options import DEFAULT_TRIALS, Seeds


@keeps_warnings
@checked
def tune(
    method: Methods,
    task: Tasks,
    *,
    seeds: Seeds = None,
    trials: int = DEFAULT_TRIALS,
    verbose: bool = False,
    **options: Unpack[SweepOptions],
) -> Result:
    """Gives each run `trials` trials on its own validation split, and tests the best."""
    if not 1 <= trials <= MAX_RUNS:
        raise InputError(f"--trials: give a number from 1 to {MAX_RUNS:,}.")
    launch, (methods, every) = Launch(options, default_jobs=0), method_specs(method)
    jobs = [replace(job, trials=trials) for job in make_jobs(methods, task, seeds, [launch.options])]
    return launched(jobs, launch, every, verbose)
