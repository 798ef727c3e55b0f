import json
from pathlib import Path

import pytest

import bench
from bench.studies.slurm import parse_minutes
from bench.studies.workers import environments
from support import write

DYING = """
import os, signal, bench

class Dying(bench.Method):
    name = "dying"
    def training_set(self, run, documents):
        print("noise")
        if run.seed == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return documents[:20] if run.seed == 1 else 1 / 0
"""

GROWING = """
import os, pathlib, time, bench

class Growing(bench.Method):
    name = "growing"
    def training_set(self, run, documents):
        pathlib.Path(f"worker-{os.getpid()}").touch()
        if run.seed == 1:
            os.ballast = b"x" * 400_000_000
            time.sleep(1.1)  # loky looks at a worker's memory at most once a second
        return documents
"""


def test_a_failed_or_killed_run_does_not_stop_a_sweep(cli, encoder):
    line = f"sweep --method={write('dying.py', DYING)},baseline --task=cssrs --sample --seeds=0-2 --jobs=2 --json"
    done = cli(*line.split(), f"--encoder={encoder}", "--set=epochs=2")
    result = json.loads(done.out)
    assert done.status == 1
    assert [(run["method"], run["seed"]) for run in result["runs"]] == [
        ("dying", 1),
        *(("baseline", s) for s in range(3)),
    ]
    messages = {failure["seed"]: failure["message"] for failure in result["failed"]}
    assert ("was killed" in messages[0], "ZeroDivisionError in dying.py" in messages[2]) == (True, True)


def test_a_worker_that_has_grown_is_replaced_without_a_warning(quick, recwarn):
    result = bench.sweep(str(write("growing.py", GROWING)), "cssrs", seeds="0-2", jobs=1, **quick)
    assert (len(result["runs"]), len(list(Path().glob("worker-*")))) == (3, 2)
    assert [str(one.message) for one in recwarn if "worker" in str(one.message)] == []


def test_a_grid_runs_every_combination_and_a_dry_run_none(quick):
    grid = {"lr": ["0.01", "0.001"], "share": [0.1, 0.2]}
    arguments = {"method": "baseline,pl_anxiety", "task": "cssrs", "seeds": "0,1", "grid": grid, **quick}
    planned = bench.sweep(**arguments, dry_run=True)["planned"]
    assert (len(planned), list(Path().rglob("*.json"))) == (12, [])  # the baseline has no share
    summary = bench.sweep(**arguments, jobs=0)["summary"]
    assert all(run["finished"] for run in bench.sweep(**arguments, dry_run=True)["planned"])
    pairs = {(row["overridden"].get("lr"), row["against"]) for row in summary if row["method"] == "pl_anxiety"}
    assert pairs == {(0.01, "baseline lr=0.01 epochs=3"), (None, "baseline epochs=3")}
    assert bench.compare("pl_anxiety lr=0.01 share=0.1", "baseline", "cssrs")["b"] == "baseline lr=0.01 epochs=3"
    assert "Test scores along share" in bench.report(format="html")._repr_html_()


def test_workers_share_the_gpus_and_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS")
    found = environments(3, ["4", "7"], cores=12)
    assert [(one["CUDA_VISIBLE_DEVICES"], one["OMP_NUM_THREADS"]) for one in found] == [
        ("4", "4"),
        ("7", "4"),
        ("4", "4"),
    ]


@pytest.mark.parametrize(
    ("time", "minutes"), [("90", 90), ("10:30", 11), ("2:30:00", 150), ("1-12", 2160), ("1-0:05", 1445)]
)
def test_times_are_read_as_slurm_reads_them(time, minutes):
    assert parse_minutes(time) == minutes


def test_tuning_gives_each_method_equal_trials_and_keeps_the_best_on_validation(quick):
    runs = bench.tune("baseline,pl_depression", "cssrs", seeds="0,1", trials=4, **quick)["runs"]
    for run in runs:
        tuning = run["tuning"]
        assert len({json.dumps(trial) for trial in tuning["tried"]}) == 4
        assert run["validation"]["macro_f1"] == max(tuning["validation"])
        assert tuning["chosen"].items() <= run["settings"].items()
    assert runs[0]["tuning"]["tried"] != runs[1]["tuning"]["tried"]
    assert (
        bench.tune("baseline", "cssrs", seeds=0, trials=4, results="again", **quick)["runs"][0]["tuning"]
        == runs[0]["tuning"]
    )


def test_a_setting_fixed_at_its_default_is_not_searched_and_a_short_search_says_so(quick):
    free = bench.tune("baseline", "cssrs", seeds=0, trials=5, **quick)
    fixed = bench.tune("baseline", "cssrs", seeds=0, trials=5, **{**quick, "settings": {"epochs": 3, "lr": 0.001}})
    assert [set(result["runs"][0]["tuning"]["chosen"]) for result in (free, fixed)] == [{"lr", "dropout"}, {"dropout"}]
    assert "its ranges allow only 4 trials" in str(fixed)


def test_tuned_and_untuned_runs_never_share_a_ranking(quick):
    bench.run("baseline", "cssrs", seeds="0,1", **quick)
    bench.tune("pl_depression", "cssrs", seeds="0,1", trials=2, **quick)
    assert [(row["study"], row["difference"]) for row in bench.report()["summary"]] == [("main", None), ("tuned", None)]


@pytest.mark.parametrize(("paper", "rows", "not_run"), [("yang2021", 24, 3), ("medina2023", 6, 0)])
def test_a_paper_is_reproduced_on_its_sample(encoder, capsys, paper, rows, not_run):
    settings = {"epochs": 2, "tap_tokens": 2000}
    result = bench.reproduce(paper, seeds=0, sample=True, profile="light", encoder=encoder, settings=settings)
    assert (len(result["experiments"]), result["failed"]) == (rows, [])
    assert sum(experiment["not_run"] is not None for experiment in result["experiments"]) == not_run
    assert ("(0.498)" if paper == "yang2021" else "(27.2)") in str(result)
    said = capsys.readouterr().err
    assert said.index("stand-in") < said.index(f"{len(result['runs'])} runs") < said.index("seed 0")


def test_reproduce_marks_other_data_and_defaults_to_the_paper_profile(encoder, capsys):
    planned = bench.reproduce("yang2021", "cssrs", sample=True, encoder=encoder, dry_run=True)["planned"]
    said = capsys.readouterr().err
    assert ("profile paper" in said, "OTHER DATA" in said) == (True, True)
    assert len(planned) == 5 * (10 + 5 + 4)  # offtopic_gold does not fit, and the mix 1:2 is a row of the main table
