import json

import pytest

import bench
from support import FEW_STEPS


@pytest.fixture
def quick(quick):
    return {**quick, "settings": FEW_STEPS}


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
    fixed = bench.tune(
        "baseline", "cssrs", seeds=0, trials=5, **{**quick, "settings": {**FEW_STEPS, "lr": 0.001, "l2_penalty": 0.3}}
    )
    assert [set(result["runs"][0]["tuning"]["chosen"]) for result in (free, fixed)] == [
        {"lr", "dropout", "l2_penalty"},
        {"dropout"},
    ]
    assert "its ranges allow only 4 trials" in str(fixed)


def test_tuned_and_untuned_runs_never_share_a_ranking(quick):
    bench.run("baseline", "cssrs", seeds="0,1", **quick)
    bench.tune("pl_depression", "cssrs", seeds="0,1", trials=2, **quick)
    assert [(row["study"], row["difference"]) for row in bench.report()["summary"]] == [("main", None), ("tuned", None)]
