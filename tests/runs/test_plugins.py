import re
import sys
from pathlib import Path

import pytest

import bench
from bench.runs import plugins
from support import ROOT, write

HALVING = """
import bench
from helper_of_halving import KEPT

class Halving(bench.Method):
    name = "halving"
    def training_set(self, run, documents):
        run.notes["kept"] = KEPT + {}
        return documents[:KEPT]
"""


@pytest.fixture
def fresh_registry():
    plugins._registry.cache_clear()
    yield
    plugins._registry.cache_clear()


def test_a_new_task_runs_by_path_with_a_new_method(cli, encoder):
    assert (cli("new", "task", "ward").status, cli("new", "method", "calm").status) == (0, 0)
    line = "run", "--method=./calm.py+rules", "--task=./ward.py", "--seeds=0", f"--encoder={encoder}", "--json"
    (run,) = cli(*line, "--set=epochs=1", "--set=min_epoch_steps=2").json["runs"]
    assert (run["task"], run["method"], run["sample"]) == ("ward", "calm+rules", True)
    assert "confidence" in run["curve"][0]
    assert cli("new", "method", "calm").status == 2


def test_editing_a_method_or_its_helper_never_returns_the_old_result(quick):
    def kept(own, helper):
        write("halving.py", HALVING.format(own))
        write("helper_of_halving.py", f"KEPT = {helper}")
        return bench.run("halving.py", "cssrs", seeds=0, **quick)["runs"][0]["notes"]["kept"]

    try:
        assert [kept(0, 10), kept(1, 10), kept(1, 20)] == [10, 11, 21]
        write("halving.py", HALVING.format(2))
        with pytest.raises(bench.InputError, match="has changed since it ran"):
            bench.errors("halving.py", "cssrs")
    finally:
        sys.modules.pop("helper_of_halving", None)


def test_entry_points_are_found_and_a_broken_one_is_named_and_harmless(cli, monkeypatch, fresh_registry):
    bench.new("method", "installed_one", out="site")
    write("site/broken_one.py", "import a_missing_package")
    write("site/mine-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: mine\nVersion: 1\n")
    write("site/mine-1.dist-info/entry_points.txt", "[bench.methods]\nbad = broken_one\ngood = installed_one\n")
    monkeypatch.syspath_prepend(Path("site").resolve())
    plugins._registry.cache_clear()
    done = cli("list", "--json")
    assert {"installed_one", "baseline"} <= {method["name"] for method in done.json["methods"]}
    assert "plug-in 'bad' is broken" in done.err
    assert "broken_one.py, line 1" in cli("check", "bad").err


def test_built_in_plug_ins_import_only_what_bench_exports():
    for path in (*ROOT.glob("methods/*.py"), *ROOT.glob("tasks/*.py")):
        assert not re.search(r"^\s*(from|import) (bench\.|\.\.)", path.read_text(), re.MULTILINE), path.name


MIXED = """
import bench

class Mixed(bench.Method):
    "A user's own."
    name = "mixed"
    def decode(self, schema, probabilities):
        return [bench.Prediction(0, own.threshold().codes) for own in probabilities]
"""


def test_an_installed_name_is_refused_in_a_run_and_still_opens_a_saved_model(quick, monkeypatch, fresh_registry):
    with pytest.raises(bench.InputError, match="'mixed' is taken"):
        bench.run(write("own_mixed.py", MIXED), "cssrs", **quick)
    with monkeypatch.context() as before_it_was_built_in:
        before_it_was_built_in.delitem(plugins.registry(bench.Method).classes, "mixed")
        bench.run("own_mixed.py", "cssrs", seeds=0, save="models", **quick)
    write("cohort.csv", "text\nI walked\n")
    with pytest.raises(bench.InputError, match="needs the method 'mixed'"):
        bench.predict("models/mixed", "cohort.csv")
    assert bench.predict("models/mixed", "cohort.csv", method="own_mixed.py")["predictions"]
