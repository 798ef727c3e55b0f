"""`bench.metric`: a task's scores for a training loop of one's own. It has no command."""

from typing import TYPE_CHECKING

from bench.commands._arguments import checked
from bench.exceptions import InputError, unknown
from bench.runs import plugins
from bench.runs.plan import TaskSpec

if TYPE_CHECKING:
    import evaluate


@checked
def metric(task: TaskSpec, *, on: str | None = None) -> "evaluate.Metric":
    """The task's scores as an `evaluate.Metric`, with the names and values that `bench score` gives.

    It reads no data, needs no network, and writes nothing that it is given to disk. It scores the head that `on` names,
    by default the first on segments, or else the label. `help(bench.metric(task).compute)` has the forms.

    Lists, arrays, tensors and columns all work, as do `add` and `add_batch`. A reference of −100 is left out, like
    None. On a task with codes, `on="label"` gives the `document_` scores.
    """
    schema = plugins.load_task(task).schema
    if on not in (None, *(names := [head.name for head in schema.heads])):
        raise InputError(f"`on`: {unknown('head', str(on), names)}")
    from bench.scoring.task_metric import TaskMetric  # evaluate takes seconds to import

    return TaskMetric(schema, schema.head(on) if on else schema.ranked)
