"""`bench.metric`: a task's scores for a training loop of one's own. It has no command."""

from typing import TYPE_CHECKING, Literal

from bench.exceptions import InputError, unknown
from bench.runs import plugins
from bench.runs.plan import TaskSpec

if TYPE_CHECKING:
    import evaluate


def metric(task: TaskSpec, *, on: Literal["label", "codes"] | None = None) -> "evaluate.Metric":
    """The task's scores as an `evaluate.Metric`, with the names and values that `bench score` gives.

    It reads no data, needs no network, and writes nothing that it is given to disk. It scores the segments' codes where
    the task has codes, and otherwise, or with `on="label"`, the documents' labels. `help(found.compute)` has the forms.
    """
    found = plugins.load_task(task)
    on = on or ("codes" if found.schema.codes else "label")
    outputs = {"label": found.schema.labels, "codes": found.schema.codes}
    if on not in outputs:
        raise InputError(unknown("value of `on`", on, outputs))
    if not outputs[on]:
        raise InputError(f"{found.name} has no {on} to score. Leave `on` out.")
    from bench.scoring.task_metric import TaskMetric  # evaluate takes seconds to import

    return TaskMetric(found.schema, on)
