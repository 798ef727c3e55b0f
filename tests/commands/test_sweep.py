from pathlib import Path

import bench


def test_a_grid_runs_every_combination_and_a_dry_run_none(quick):
    grid = {"l2_penalty": ["0.1", "0.3"], "share": [0.1, 0.2]}
    arguments = {"method": "baseline,pl_anxiety", "task": "cssrs", "seeds": "0,1", "grid": grid, **quick}
    arguments["settings"] = {"calibration": "none"}
    planned = bench.sweep(**arguments, dry_run=True)["planned"]
    assert (len(planned), list(Path().rglob("*.json"))) == (12, [])  # the baseline has no share
    summary = bench.sweep(**arguments, jobs=0)["summary"]
    assert all(run["finished"] for run in bench.sweep(**arguments, dry_run=True)["planned"])
    pairs = {(row["overridden"].get("l2_penalty"), row["against"]) for row in summary if row["method"] == "pl_anxiety"}
    weaker = "baseline calibration=none l2_penalty=0.1"
    assert pairs == {(0.1, weaker), (None, "baseline calibration=none")}
    assert bench.compare("pl_anxiety l2_penalty=0.1 share=0.1", "baseline", "cssrs")["b"] == weaker
