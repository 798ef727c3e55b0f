"""What makes a finished run start again, and what does not."""

import pytest
from pydantic import create_model

import bench
from bench import settings
from bench.runs import composition, plan, resolution
from support import FEW_STEPS, flags, own_task, plan_of, write, write_csv

METHOD = """
import bench, pathlib
from pydantic import Field

class Mine(bench.Method):
    "Keeps some documents."
    name = "mine"
    class Options(bench.MethodSettings):
        kept: int = Field(5, description="How many.")
    def training_set(self, run, documents):
        run.notes["read"] = float(pathlib.Path("own.txt").read_text())
        return documents[: self.options.kept]
"""
LEXICON = """
import bench

class Mine(bench.Learner):
    name = "mine"
    needs = bench.Needs(settings=())
    class Options(bench.MethodSettings):
        lexicon: str = "words.txt"
"""


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("import bench,", "# a comment\nimport bench,", True),
        ("Keeps some", "Keeps a few", True),
        ("How many.", "The number.", True),
        ("\n", "\r\n\r\n", True),
        ('"mine"', "(\n'mine'\n)", True),
        ("Field(5", "Field(4", False),
        ("[: self.options.kept]", "[self.options.kept :]", False),
        ('"own.txt"', '"other.txt"', False),
    ],
)
def test_only_a_change_to_a_methods_code_changes_its_key(quick, old, new, same):
    keys = {plan_of(str(write("mine.py", text)), "cssrs", **quick).key for text in (METHOD, METHOD.replace(old, new))}
    assert (len(keys) == 1) == same


def test_a_new_setting_keeps_old_records_until_it_is_used(quick, monkeypatch, capsys):
    bench.run("baseline", "cssrs", seeds=0, **quick)
    monkeypatch.setattr(resolution, "Settings", create_model("Later", __base__=bench.Settings, later=(int, 0)))
    monkeypatch.setattr(composition, "Settings", resolution.Settings)
    monkeypatch.setitem(settings.DEFAULTS, "later", 0)
    assert bench.sweep("baseline", "cssrs", seeds=0, dry_run=True, **quick)["planned"][0]["finished"]
    bench.run("baseline", "cssrs", seeds=1, **quick)
    assert bench.report()["summary"][0]["seeds"] == [0, 1]
    keys = {plan_of("baseline", "cssrs", **{**quick, "settings": {"later": value}}).key for value in (0, 1)}
    assert len(keys) == 2


def test_the_sentence_splitters_version_is_in_the_key(quick, monkeypatch):
    before = plan_of("baseline", "cssrs", **quick).key
    monkeypatch.setattr(plan.metadata, "version", lambda name: "0.0")
    assert plan_of("baseline", "cssrs", **quick).key != before


@pytest.mark.parametrize(
    "addition", ['[codebook]\nlow = "{}"', '[markers]\nNAME = "{}"', '[settings]\nlexicon = "{}.txt"'], ids=range(3)
)
def test_an_edit_to_what_a_task_tells_a_method_changes_the_key(addition):
    write_csv("t.csv", [["text", "label"], *([f"words {i}", ("low", "high")[i % 2]] for i in range(20))])
    method = str(write("mine.py", LEXICON))

    def key(words):
        declared = 'name = "posts"\nfile = "t.csv"\nlabels = ["low", "high"]\n' + addition.format(words)
        return plan_of(method, str(write("task.toml", declared))).key

    assert key("calm") == key("calm") != key("urgent")


def test_an_edit_to_a_file_that_a_methods_setting_names_changes_the_key():
    def key(words):
        write("words.txt", words)
        return plan_of(str(write("mine.py", LEXICON)), "cssrs", sample=True).key

    assert key("calm") == key("calm") != key("urgent")


@pytest.mark.parametrize("command", [["run", "--save=models"], ["tune", "--trials=1"]], ids=["run", "tune"])
def test_force_runs_a_plug_in_again_whose_own_file_has_changed(cli, encoder, command):
    line = [*command, f"--method={write('mine.py', METHOD)}", f"--task={own_task()}", "--seeds=0", *flags(**FEW_STEPS)]

    def read(content, *more):
        write("own.txt", content)
        done = cli(*line, f"--encoder={encoder}", "--json", *more)
        return done.json["runs"][0]["notes"]["read"], "trial 1" in done.err

    tunes = command[0] == "tune"
    assert [read("1"), read("2"), read("2", "--force"), read("3")] == [(1, tunes), (1, False), (2, tunes), (2, False)]
