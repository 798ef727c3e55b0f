"""`bench predict`: labels a new cohort with a saved model. Nothing of the cohort enters the cache."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from bench.commands._arguments import checked
from bench.commands._cohort import Reading, Sheets, flagged_dialect, flagged_roles, sheet_paths, tidy_cohort
from bench.commands._cohort_numbers import NO_HELD_OUT, CohortNumbers
from bench.commands._sessions import SESSIONS, session_rows
from bench.data.labellers import CROWD
from bench.data.splits import without_gold
from bench.data.tables.cohorts import BETWEEN_VALUES, Cohort, Request
from bench.data.tables.frames import TableLike, as_table
from bench.data.tables.transcripts import SIDE_TABLES
from bench.data.text import prepare
from bench.display.blocks import Block, Heading, Text
from bench.display.console import plural, say, warn
from bench.display.csv_files import csv_table
from bench.display.outputs import Outputs
from bench.display.result import Result, keeps_warnings
from bench.exceptions import InputError
from bench.records.held_out import HELD_OUT, Tested
from bench.records.manifest import Manifest
from bench.records.model_folder import find_models
from bench.records.prediction_tables import NOT_CLINICAL, PREDICTIONS, prediction_rows
from bench.reporting.cells import unread_notice
from bench.reporting.cohort import assumptions, cohort_blocks, recall_notice, width_notice
from bench.runs import saved_models
from bench.runs.cohort_votes import VoteTables, check_votes, vote_files, with_computed_votes
from bench.runs.options import Location
from bench.scoring.decisions import HeldOut, positives_needed
from bench.scoring.predictions import Probabilities, average
from bench.scoring.questions import Question, screening_question
from bench.training.unread import unread_share

_MOST_ROWS_NAMED = 20
_MORE = "For what the corrections assume, and all other shares, add --verbose."


def _screening(
    manifest: Manifest, tables: Tested | None, recall: float | None, of: str | None
) -> tuple[Question, HeldOut]:
    """Refuses what cannot be promised, before anything is encoded."""
    if recall is None or of is None or not 0 < recall < 1:
        raise InputError("Give --recall, between 0 and 1, together with --of, as in --recall 0.9 --of higher.")
    if tables is None:
        raise InputError(f"--recall: {NO_HELD_OUT}")
    question = screening_question(manifest.task_schema, str(of))
    if question.head not in manifest.trained:
        raise InputError(f"--of {of}: {manifest.method} never trains the '{question.head}' head. Use another method.")
    held_out = tables.on(question)
    if held_out.positives < positives_needed(recall):
        raise InputError(
            f"--recall {recall:g} needs {positives_needed(recall)} held-out positives of {question.name}, and this "
            f"model has {held_out.positives:.0f}. Label more, name the folder of all five seeds, or lower --recall."
        )
    return question, held_out


def _warn_of_swaps(cohort: Cohort, positions: Sequence[int]) -> None:
    if positions:
        names = [d.id for d in cohort.documents] if cohort.of_transcripts else cohort.first_rows
        which = "transcripts" if cohort.of_transcripts else "documents that start in row"
        shown = ", ".join(str(names[position]) for position in positions[:_MOST_ROWS_NAMED])
        warn(
            f"The speakers seem swapped in {len(positions):,} of {plural(len(cohort.documents), 'document')}, to judge "
            "by each role's words in the model's table. If so, the wrong turns are coded. Check the "
            f"{which} {shown}{' and more' * (len(positions) > _MOST_ROWS_NAMED)}."
        )


def _target(flag: str, name: Location | None, kind: Outputs, others: Sequence[object], overwrite: bool) -> Path | None:
    """The file that a flag names, once it is known to be writable and none of the command's `others`."""
    if name is None:
        return None
    target, taken = Path(name).expanduser(), [path.resolve() for path in others if isinstance(path, Path)]
    if target.suffix.lower() != ".csv" or target.resolve() in taken:
        raise InputError(f"{flag} {name}: name a .csv file other than the cohort's own, a sheet or another output.")
    kind.prepare(target, overwrite, flag)
    return target


def _require_random_gold(cohort: Cohort, sheets: Sequence[Path], column: str | None, skipped_at_random: bool) -> None:
    """A rate that left out the turns which coders dispute or skip would leave out the doubtful codes."""
    if disputes := sum(map(len, cohort.disputes.values())):
        raise InputError(
            f"The coders differ on {plural(disputes, 'answer')}. Draw a sheet that settles them, with `bench next "
            "--settle` and this --cohort and each --gold-sheet. Then give it with one more --gold-sheet."
        )
    if (sheets or column) and not any(document.has_gold for document in cohort.documents):
        flag, place = (f"--random-gold {column}", "column") if column else (f"--gold-sheet {sheets[0]}", "sheet")
        raise InputError(f"{flag}: no document has gold in that {place}.")
    if cohort.skipped and not skipped_at_random:
        raise InputError(
            f"A coder has skipped {plural(len(cohort.skipped), 'document')} (first: {cohort.skipped[0]}), so the coded "
            "ones may be no random sample. Have each filled in whole: a sheet may be unfinished only at its end, as it "
            "was drawn. If their content had nothing to do with it, add --skipped-at-random."
        )


def _with_votes_in_files(manifest: Manifest, votes: VoteTables | None) -> Manifest:
    """A labeller that had a column of the task's table may have a file for the cohort, as `bench label` writes it."""
    given = votes if isinstance(votes, list | tuple | Mapping) else [] if votes is None else [votes]
    names, labellers = {str(one).partition("=")[0] for one in given if isinstance(one, str | Path)}, manifest.labellers
    columns = {name for name, labeller in labellers.items() if labeller.column}
    reads_files = manifest.crowd or any(labeller.file for labeller in labellers.values())
    moved = columns & names or (columns if given and not reads_files else ())
    in_files = {name: replace(labellers[name], column=None, file=name) for name in moved}
    return manifest.model_copy(update={"labellers": labellers | in_files})


@keeps_warnings
@checked
def predict(
    model: Location,
    file: TableLike,
    *,
    out: Location | None = None,
    sessions: Location | None = None,
    by: str | Sequence[str] | None = None,
    where: Mapping[str, Sequence[str]] | None = None,
    method: Location | None = None,
    summary_only: bool = False,
    verbose: bool = False,
    votes: VoteTables | None = None,
    recall: float | None = None,
    of: str | None = None,
    gold_sheet: Sheets | None = None,
    random_gold: str | None = None,
    gold_by_segment: bool = False,
    skipped_at_random: bool = False,
    width: float | None = None,
    allow_unanswered: bool = False,
    overwrite: bool = False,
    changed_method: bool = False,
    **reading: Unpack[Reading],
) -> Result:
    """`model` is one seed's folder, or a method's, whose seeds are averaged. `where` keeps rows by their values.

    `file` and `votes` are paths, pandas DataFrames or `datasets.Dataset`s. `votes` may map labellers to theirs.
    `reading` has `columns`, `encoding`, `header_row`, `first_row`, `sheet`, `roles` and `drop_roles`.
    """
    (folders, manifest), path = find_models(Path(model).expanduser()), as_table(file)
    schema, sheets = manifest.task_schema, sheet_paths(gold_sheet)
    if width is not None and not 0 < width < 1:
        raise InputError("Give --width between 0 and 1: 0.1 is an interval of 10 points, such as 20% to 30%.")
    inputs = [path, *sheets, *(path / f"{name}.csv" for name in SIDE_TABLES if isinstance(path, Path))]
    target = _target("--out", out, PREDICTIONS, inputs, overwrite)
    of_sessions = _target("--sessions", sessions, SESSIONS, [*inputs, target], overwrite)
    tables = Tested.read(folders) if HELD_OUT in manifest.checksums else None
    screened = None if recall is None and of is None else _screening(manifest, tables, recall, of)
    dialect = manifest.export.applied(path, flagged_dialect(reading), manifest.columns, manifest.header_row)
    lines = csv.reader([by] if isinstance(by, str) else by or (), skipinitialspace=True)
    split = tuple(dict.fromkeys(name.strip() for names in lines for name in names if name.strip()))
    speakers = flagged_roles(reading, schema, manifest.known_roles)
    request = Request(
        speakers, split, where or {}, random_gold, gold_by_segment, manifest.nested, sheets, bool(sessions)
    )
    manifest = _with_votes_in_files(manifest, votes)
    files, voters = vote_files(manifest, votes), {**manifest.labellers, CROWD: manifest.crowd_file}
    cohort = tidy_cohort(path, dialect, request, voters, files)
    _require_random_gold(cohort, sheets, random_gold, skipped_at_random)
    counted = map(cohort.kept, range(len(cohort.documents)))
    if schema.coded_roles and not any(map(schema.coded_positions, counted)):
        raise InputError(f"--where keeps no row of a coded role: {', '.join(schema.coded_roles)}. Fix --where.")
    read = [without_gold(replace(document, label=None), schema) for document in cohort.documents]
    documents, size = with_computed_votes(read, manifest, folders[0]), plural(len(read), "document")
    say(f"Labelling {size}.")
    _warn_of_swaps(cohort, tables.swapped(documents, schema) if tables else [])

    # Seeds load in turn, and share a frozen encoder's vectors.
    seeds, vectors, unanswered = list[list[Probabilities]](), saved_models.SharedVectors(), list[str]()
    for folder in folders:
        saved = saved_models.load(folder, None if method is None else str(method), changed_method)
        if not seeds:
            prepared = [prepare(document, saved.settings, schema.has_passages) for document in documents]
            if saved.learner.needs.test_votes:
                voted = replace(cohort, documents=documents)
                unanswered = check_votes(voted, manifest, saved.model.to_arrays(), allow_unanswered)
        seeds.append(saved.model.predict(prepared, vectors))
    probabilities = list(map(average, zip(*seeds, strict=True)))
    decided, unread = saved.decoder.decode(schema, probabilities), unread_share(saved.model.encoder, schema, prepared)

    values = {document.id: cells for document, cells in zip(documents, cohort.values, strict=True)}
    rows = prediction_rows(schema, documents, probabilities, decided)
    rows = [row for row in rows if row.get("segment", "") == "" or values[row["document"]][row["segment"]] is not None]
    numbers = CohortNumbers(manifest, tables, cohort, seeds, decided, unanswered, bool(random_gold or sheets), width)
    (shares, share_gaps), (rates, rate_gaps) = numbers.shares(), numbers.rates()
    notices = [*dict.fromkeys(numbers.notices()), *[unread_notice(unread, "this cohort")] * bool(unread), NOT_CLINICAL]
    screening: list[dict[str, Any]] = []
    if screened and recall:
        flags, screening = numbers.screen(*screened, recall)
        notices.insert(0, recall_notice(screening))
        rows = [{**row, "flag": int(row["document"] in flags)} for row in rows]
    if target:
        PREDICTIONS.write(target, csv_table(rows))
        notices.insert(0, f"Wrote {plural(len(rows), 'row')} to {out}.")
    listed = {"predictions": rows}
    if of_sessions:
        listed["sessions"] = session_rows(manifest, cohort, decided, numbers.seen, numbers.blank)
        SESSIONS.write(of_sessions, csv_table(listed["sessions"]))
        notices.insert(0, f"Wrote the counts and scores of {size} to {sessions}.")

    summary: dict[str, Any] = {"summary": shares, "screening": screening, "unread_share": unread, "rates": rates}
    summary |= {"rate_differences": rate_gaps, "share_differences": share_gaps}
    if width:
        summary["needed"] = numbers.needed([*shares, *rates])
        coded = sum(d.has_gold and d.id not in cohort.chosen for d in cohort.documents)
        notices.insert(0, width_notice(width, summary["needed"], coded))
    summary["notices"] = [*assumptions([*shares, *rates]), *notices]
    blocks: list[Block] = [
        Heading(f"{manifest.method} of {manifest.task}, {plural(len(folders), 'seed')}, on {size}"),
        *cohort_blocks(summary, BETWEEN_VALUES.join(split), verbose),
        *map(Text, notices),
    ]
    if not verbose:
        blocks.append(Text(_MORE + " --out FILE writes the predictions." * (out is None)))
    return Result(summary if summary_only else {**listed, **summary}, blocks)
