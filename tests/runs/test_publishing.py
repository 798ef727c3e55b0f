"""The leaderboard's rows, and the command that runs them."""

import json
import runpy
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

import bench
from bench import InputError
from bench.runs import plugins, publishing
from bench.runs.composition import Composition
from bench.runs.launch.progress import Progress
from bench.runs.options import Options
from bench.runs.publishing import chosen_rows, design
from bench.runs.requirements import unmet_by_task
from bench.studies import Row, Study
from support import ROOT, write

REQUIRED = ROOT.parent / "shared" / "missing_rows"


@pytest.mark.skipif(not REQUIRED.is_file(), reason="the list of required rows is not here")
def test_the_studies_have_the_required_rows_and_beside_them_only_selectors_and_wrench(monkeypatch):
    own = {name: plugins.load_task(name).default_gold for name in plugins.open_tasks()}

    def summary(row):
        study = "tuned" if row.trials else "main" if row.gold == own[row.task] else "budget"
        return vars(row) | {"study": study, "protocol": 4, "seeds": [0, 1, 2, 3, 4], "overridden": dict(row.settings)}

    rows = [row for row, study in design().rows.items() if study.name not in ("selectors", "wrench2021")]
    answers = {"list": bench.catalogue(), "report": {"summary": list(map(summary, rows))}}
    monkeypatch.setattr("subprocess.run", lambda words, **_: SimpleNamespace(stdout=json.dumps(answers[words[1]])))
    monkeypatch.setattr("sys.exit", lambda _: None)
    found = runpy.run_path(str(REQUIRED))
    assert found["everything"] <= found["have"]
    assert len(rows) == len(
        {(t, m, own[t] if gold == "own" else gold, *rest) for t, m, gold, *rest in found["everything"]}
    )


def test_flags_choose_among_the_rows():
    assert set(chosen_rows(None, "sms", "relabel", "light")) == {Row("sms", "relabel", 100), Row("sms", "relabel", 500)}
    assert set(chosen_rows("selectors", "trec", "baseline", None)) == {
        Row("trec", "baseline", gold, settings=(("select", select),))
        for gold in (40, 100, 200)
        for select in ("random", "cover", "uncertain")
    }
    assert {row.method for row in chosen_rows("main", "sad", "then_gold", None)} == {"vote+then_gold"}
    with pytest.raises(InputError, match="budgets"):
        chosen_rows("budget", None, None, None)
    with pytest.raises(InputError, match="no row"):
        chosen_rows("tuned", "sms", None, None)


def test_a_plug_in_that_is_named_joins_the_main_study_on_the_tasks_that_it_fits():
    write(
        "mine.py", "import bench\nclass Mine(bench.Method):\n    name = 'mine'\n    needs = bench.Needs(votes=True)\n"
    )
    assert set(chosen_rows(None, "sad,irf", "mine.py", None)) == {Row("sad", "mine", 100)}


def test_rows_of_two_encoders_run_side_by_side_and_others_one_after_the_other():
    def order(study, method):
        jobs = publishing._jobs(chosen_rows(study, "irf", method, None), {}, Options())
        return [(job.method, job.options.settings.get("encoder", "")[:4], job.seed) for _, job in jobs]

    assert order("encoders", "rules")[:3] == [("rules", "robe", 0), ("rules", "sent", 0), ("rules", "robe", 1)]
    assert order("main", "baseline,rules")[4:6] == [("baseline", "", 4), ("rules", "", 0)]


def test_the_time_left_starts_from_each_studys_guess_and_follows_its_runs():
    cheap, dear = Study("cheap", "", 6), Study("dear", "", 600)
    row = Row("task", "method")
    runs = {Path(f"c{i}"): (cheap, replace(row, gold=i // 5)) for i in range(100)}
    runs |= {Path(f"d{i}"): (dear, row) for i in range(12)}
    progress = Progress(runs, workers=2)
    assert (
        progress.after({})
        == "0 of 21 rows have ended. Time left: about 5 min for the study cheap, and 1 h 5 min in all."
    )
    # Fifty runs took ten times the guess, so the other fifty need about 50 × 60 s on two workers.
    assert "about 25 min for the study cheap, and 1 h 25 min" in progress.after({Path(f"c{i}"): 60 for i in range(50)})
    assert progress.after({Path("c50"): None}) == ""
    rest = dict.fromkeys(list(runs)[51:], 1.0)
    assert progress.after(rest) == "21 of 21 rows have ended, and 1 of their runs failed."


def test_a_task_that_is_all_gold_fits_a_method_on_unlabelled_text_only_with_a_budget_or_a_pool():
    task = plugins.load_task("annomi_acts")
    methods = Composition.parse("self_training").resolve(task, "light", {}).methods
    task.all_gold = True
    assert "unlabelled text" in unmet_by_task(methods, task, ())
    assert unmet_by_task(methods, task, (), budget=True) is unmet_by_task(methods, task, ["unlabelled"]) is None
