from pathlib import Path

import bench


def test_a_grid_runs_every_combination_and_a_dry_run_none(quick):
    grid = {"lr": ["0.01", "0.001"], "share": [0.1, 0.2]}
    arguments = {"method": "baseline,pl_anxiety", "task": "cssrs", "seeds": "0,1", "grid": grid, **quick}
    planned = bench.sweep(**arguments, dry_run=True)["planned"]
    assert (len(planned), list(Path().rglob("*.json"))) == (12, [])  # the baseline has no share
    summary = bench.sweep(**arguments, jobs=0)["summary"]
    assert all(run["finished"] for run in bench.sweep(**arguments, dry_run=True)["planned"])
    pairs = {(row["overridden"].get("lr"), row["against"]) for row in summary if row["method"] == "pl_anxiety"}
    assert pairs == {
        (0.01, "baseline lr=0.01 min_epoch_steps=8 epochs=3"),
        (None, "baseline min_epoch_steps=8 epochs=3"),
    }
    assert (
        bench.compare("pl_anxiety lr=0.01 share=0.1", "baseline", "cssrs")["b"]
        == "baseline lr=0.01 min_epoch_steps=8 epochs=3"
    )
