import contextlib
import copy
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

import bench
from bench import InputError, Record
from bench.runs.execution import finished
from support import own_task, plan_of, write, write_csv


def labelled_task(labels, documents):
    names = [f"l{i}" for i in range(labels)]
    write_csv(
        "t.csv", [["document", "text", "label"], *([i, f"w{i % 7}", names[i % labels]] for i in range(documents))]
    )
    return write("task.toml", f'name = "own"\nfile = "t.csv"\nlabels = {json.dumps(names)}')


@pytest.mark.parametrize("labels", [2, 50])
def test_a_records_file_is_small_and_gives_back_the_run_that_json_output_has(labels):
    (run,) = bench.run("tfidf", labelled_task(labels, 1000), seeds=0, settings={"calibration": "none"})["runs"]
    (path,) = Path("results").rglob("*.json")
    stored = json.loads(path.read_text())
    assert len(stored["documents"]) < len(json.dumps(run["documents"])) / 3
    assert Record.model_validate(stored).model_dump(mode="json") == run
    gold, predicted = run["documents"]["gold"], run["documents"]["predicted"]
    assert confusion_matrix(gold, predicted, labels=range(labels)).tolist() == run["confusion"]


def documents(name, change):
    return lambda record: record["documents"].update({name: change(record["documents"][name])})


DAMAGE = {
    "a short column": documents("group", lambda values: values[1:]),
    "no documents": lambda record: record.update(documents={name: [] for name in record["documents"]}),
    "an unknown label": documents("predicted", lambda values: [9, *values[1:]]),
    "a short row": documents("code_counts", lambda rows: [row[1:] for row in rows]),
    "other counts": documents("code_counts", lambda rows: [row and [row[0] + 1, *row[1:]] for row in rows]),
    "other groups": documents("group", lambda values: [0] * len(values)),
    "a long row": documents("code_counts", lambda rows: [[*row, *[0] * 99] for row in rows]),
    "a broken table": lambda record: record.update(documents="eNqrVsrMS8svylWy"),
    "another score": lambda record: record["metrics"].update(micro_f1=0.123),
    "NaN": lambda record: record.update(seconds=float("nan")),
    "another rule": lambda record: record["schema"].update(rules={"codes": ["a -> b"]}),
    "fewer labels": lambda record: record["schema"].update(labels=["lower"]),
}


@pytest.fixture(scope="module")
def three_runs(tmp_path_factory):
    """A folder with a task and three methods' records, and the record of tfidf."""
    with contextlib.chdir(tmp_path_factory.mktemp("runs")):
        return Path.cwd(), bench.run("majority,tfidf,majority+constrained", own_task(), seeds=0)["runs"][1]


@pytest.mark.parametrize("damage", DAMAGE)
def test_an_inconsistent_record_is_named_left_out_and_not_reused(three_runs, damage, capsys):
    folder, first = three_runs
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    (path,) = Path("results").rglob("tfidf*.json")
    assert finished(plan := plan_of("tfidf", "task.toml"))
    record = copy.deepcopy(first)
    DAMAGE[damage](record)
    write(path, json.dumps(record))
    capsys.readouterr()
    assert {row["method"] for row in bench.report()["summary"]} == {"majority", "majority+constrained"}
    assert path.name in capsys.readouterr().err
    assert finished(plan, say_why=True) is None
    assert path.name in capsys.readouterr().err


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: np.savez(path, **{**np.load(path), "test_labels": 1 - np.load(path)["test_labels"]}),
        lambda path: path.write_bytes(path.read_bytes()[:-30]),
        lambda path: path.write_bytes(b""),
    ],
    ids=["edited", "cut", "empty"],
)
def test_damaged_predictions_are_named_and_made_again(damage, capsys):
    bench.run("majority", own_task(), seeds=0, predictions="before")
    (path,) = Path("results").rglob("*.npz")
    damage(path)
    with pytest.raises(InputError, match=f"{path.name} is damaged"):
        bench.errors("majority", "task.toml")
    bench.run("majority", "task.toml", seeds=0, predictions="after")
    assert path.name in capsys.readouterr().err
    assert len({Path(folder, "helpline/majority/seed-0.csv").read_text() for folder in ("before", "after")}) == 1


def test_a_record_under_another_runs_name_is_not_reused_and_macos_files_are_not_records(capsys):
    bench.run("majority", own_task(), seeds="0,1")
    first, second = sorted(Path("results").rglob("*.json"))
    write(first.with_name(f"._{first.name}"), "macOS")
    bench.report()
    assert "Warning" not in capsys.readouterr().err
    shutil.copy(first, second)
    assert bench.run("majority", "task.toml", seeds=1)["runs"][0]["seed"] == 1
