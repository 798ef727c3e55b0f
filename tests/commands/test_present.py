"""Commands choose records by the task as it is now, whatever their age."""

import json
from dataclasses import replace

import pytest
from invented import YES_OR_NO, invented_record, write_records

import bench
from bench import InputError
from bench.runs.plan import declaration
from support import write, write_csv

TASK = 'name = "posts"\nfile = "posts.csv"\nlabels = ["no", "yes"]\nmetric = "micro_f1"\n'
OLD, NEW = "2025-01-01T00:00:00.000+00:00", "2025-02-01T00:00:00.000+00:00"


def posts(words="words", more=""):
    write_csv("posts.csv", [["text", "label"], *([f"{words} {i % 2} {i}", ("no", "yes")[i % 2]] for i in range(20))])
    return write("task.toml", TASK + more)


def runs(task, rights, finished=OLD, **fields):
    """Two seeds of each method, on the task as it is now. `rights` gives each one's correct answers of 200."""
    corpus = bench.load_corpus(task)
    rests_on = {"fingerprint": corpus.fingerprint, "declaration": declaration(corpus.task, "light")}
    fields = {**rests_on, "schema": corpus.task.schema, "task": corpus.task.name, "finished": finished, **fields}
    return [invented_record(method=m, right=n, seed=seed, **fields) for m, n in rights.items() for seed in (0, 1)]


def scores(task):
    return {row["method"]: row["score"] for row in bench.report(task)["summary"]}


@pytest.mark.parametrize("edit", [{"words": "edited"}, {"more": '[codebook]\nno = "calm"'}], ids=["table", "codebook"])
def test_after_an_edit_is_undone_the_older_records_are_read(edit):
    first = runs(posts(), {"mine": 160, "baseline": 100})
    write_records("results/local", first)
    with pytest.raises(InputError, match=r"made with (other data|another codebook).*Run them again"):
        bench.report(posts(**edit))
    write_records("results/local", [*first, *runs(posts(**edit), {"mine": 110, "baseline": 100}, NEW)])
    assert bench.compare("mine", "baseline", "task.toml")["difference"] == pytest.approx(0.05)
    assert bench.compare("mine", "baseline", posts())["difference"] == pytest.approx(0.3)
    assert scores("task.toml") == {"mine": 0.8, "baseline": 0.5}


def test_a_name_alone_cannot_choose_a_version_and_a_stale_method_is_never_compared(capsys):
    records = [*runs(posts(), {"mine": 160, "baseline": 100}), *runs(posts("edited"), {"mine": 110}, NEW)]
    write_records("results/local", records)
    with pytest.raises(InputError, match=r"several versions.*--task"):
        bench.compare("mine", "baseline", "posts")
    with pytest.raises(InputError, match="has no record"):
        bench.compare("mine", "baseline", "task.toml")
    assert "changed since they ran: baseline" in capsys.readouterr().err
    assert len(bench.report("posts")["summary"]) == 3


def test_a_samples_records_do_not_stand_in_for_stale_real_ones():
    sample = {"sample": True, "fingerprint": bench.load_corpus(posts(), sample=True).fingerprint}
    write_records("results/local", [*runs(posts(), {"mine": 160}), *runs(posts(), {"mine": 110}, **sample)])
    with pytest.raises(InputError, match="other data"):
        bench.report(posts("edited"))
    assert len(bench.report("task.toml", sample=True)["summary"]) == 1


def test_the_latest_protocol_is_compared_and_two_encoders_of_one_name_are_not_guessed_at():
    older = runs(posts(), {"mine": 160, "baseline": 100}, NEW, protocol=3)
    records = [*older, *runs(posts(), {"mine": 110, "baseline": 100})]
    write_records("results/local", records)
    assert bench.compare("mine", "baseline", "task.toml")["difference"] == pytest.approx(0.05)
    retrained = runs(posts(), {"mine": 120, "baseline": 100}, encoder={"name": "invented", "revision": "other"})
    write_records("results/local", [*records, *retrained])
    with pytest.raises(InputError, match=r"Several tables fit.*--encoder"):
        bench.compare("mine", "baseline", "task.toml")


def test_agree_and_errors_read_the_runs_of_a_restored_table():
    for words in ("words", "edited", "words"):
        bench.run("majority", posts(words), seeds=0)
    assert bench.agree("task.toml", "majority")["pairs"][0]["kappa"] == 0
    assert bench.errors("majority", "task.toml")["seeds"] == [0]


def test_a_folders_metric_chooses_the_runs_that_were_trained_for_it():
    write("w/label.json", '{"0": "no", "1": "yes"}')
    rows = {i: {"label": i % 2, "data": {"text": f"words {i}"}, "weak_labels": [-1]} for i in range(6)}
    for part in ("train", "valid", "test"):
        write(f"w/{part}.json", json.dumps(rows))
    by_accuracy = runs("w", {"mine": 160})
    write_records("results/local", by_accuracy)
    with pytest.raises(InputError, match=r"another metric \(micro_f1\)"):
        bench.report("w:f1")
    # Of three documents, no and yes are right, and the second no is taken for yes.
    by_f1 = runs("w:f1", {"mine": 2}, size=3, protocol=3, schema=replace(YES_OR_NO, metric="f1/yes"))
    write_records("results/local", [*by_accuracy, *by_f1])
    assert (scores("w"), scores("w:f1")) == ({"mine": 0.8}, {"mine": pytest.approx(2 / 3)})
