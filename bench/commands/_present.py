"""Tells the records of a task as it is now from those of its other versions. Age cannot: edits get undone."""

import io
from collections.abc import Sequence
from contextlib import redirect_stderr
from contextvars import Context
from dataclasses import replace

from bench.data.corpus import Corpus
from bench.data.sources import DataFolder
from bench.data.task import Task
from bench.display.console import plural, say, warn
from bench.exceptions import InputError
from bench.records.record import Record
from bench.runs.materials import Materials
from bench.runs.options import Location, Options


def _difference(record: Record, corpus: Corpus, materials: Materials) -> str | None:
    """What the record was made with that the task does not have now, if anything."""
    from bench.runs.plan import declaration

    task, recorded = corpus.task, record.task_schema
    # These two change how predictions are scored, and a record keeps the scores of its own protocol.
    comparable = replace(recorded, ordered=task.schema.ordered, counts_absent=task.schema.counts_absent)
    pools = record.pools.keys() - set(record.own_pools) if task.source is None else set()
    differences = {
        "other data": record.fingerprint != corpus.fingerprint,
        "other labels or codes": [h.full_names for h in recorded.heads] != [h.full_names for h in task.schema.heads],
        f"another metric ({recorded.metric})": recorded.metric != task.schema.metric,
        "other rules, roles or sets of labels": comparable != task.schema,
        "another codebook or other settings": record.declaration not in (None, declaration(task, record.profile)),
        "other votes": record.code_votes not in (None, corpus.code_votes),
        "another pool": any(
            name not in task.pools or record.pools[name] != materials.pool_fingerprint(corpus, name) for name in pools
        ),
    }
    return next(filter(differences.get, differences), None)


def _differences(spec: Location, records: Sequence[Record], data: Location | None) -> list[str | None]:
    from bench.runs.session import Session  # it imports torch, which a released task's records can do without

    session, is_sample = Session(), DataFolder(Options.of(data=data).data).sample
    options = {False: Options.of(data=data), True: Options.of(data=data) if is_sample else Options.of(sample=True)}
    with redirect_stderr(io.StringIO()):  # what there is to say of the data is for the commands that use it
        corpora = {sample: session.corpus(spec, options[sample]) for sample in {record.sample for record in records}}
        return [_difference(record, corpora[record.sample], session.materials) for record in records]


def _needs_reading(task: Task, records: Sequence[Record], data: Location | None) -> bool:
    """A user's task may have changed at any time. A released one is read only to choose among versions of it."""
    if task.source is None:
        return True
    several = len({(record.sample, record.fingerprint) for record in records}) > len({r.sample for r in records})
    at_hand = all(record.sample for record in records) or DataFolder().find(task.source) is not None
    return data is not None or (several and at_hand)


def of_present_task(spec: Location, task: Task, records: Sequence[Record], data: Location | None) -> list[Record]:
    """Those of a task's records that its present data and declaration would give. It stops if there are none."""
    if not _needs_reading(task, records, data):
        return list(records)
    try:
        differences = Context().run(_differences, spec, records, data)  # a new context has no listeners for warnings
    except InputError as error:
        warn(f"The records of {task.name} are not checked against its data, which does not load. {error}")
        return list(records)
    present = [record for record, difference in zip(records, differences, strict=True) if not difference]
    stale = [(record, difference) for record, difference in zip(records, differences, strict=True) if difference]
    # A sample's records never stand in for stale real ones.
    if not present or (data is None and all(r.sample for r in present) and not all(r.sample for r in records)):
        _, difference = max(stale, key=lambda pair: (not pair[0].sample, pair[0].finished))
        raise InputError(
            f"These records were made with {difference} than {task.name} has now. Run them again"
            f"{', or name their data with --data' if task.source else ''}. `bench report` with no --task shows them."
        )
    if methods := sorted({record.method for record, _ in stale} - {record.method for record in present}):
        warn(f"Left out, since {task.name} has changed since they ran: {', '.join(methods)}. Run them again.")
    elif stale:
        say(f"Left out: {plural(len(stale), 'record')} of other versions of {task.name}.")
    return present
