"""A command replaces only what it wrote."""

import os
import shutil
from pathlib import Path

import pytest
from invented import invented_record, write_records

import bench
from bench import InputError
from support import ROOT, own_task, read_csv, write

THESIS = "Chapter 1\n\nThree years of work.\n"
RELEASED = ROOT / "tests/records/released"


@pytest.fixture
def records():
    rights = {"baseline": 150, "vote": 170}
    write_records("results", [invented_record("sms", m, n, seed=seed) for m, n in rights.items() for seed in range(5)])


def backups():
    return {path.name: path.read_bytes() for path in Path().rglob("*.bak")}


def report(out, **more):
    return bench.report(results="results", out=out, **more)


def refused_then_kept(cli, path, *command):
    write(path, THESIS)
    refused = cli(*command)
    assert refused.status == 2
    assert "--overwrite" in refused.err
    assert (Path(path).read_text(), backups()) == (THESIS, {})
    for flags in (["--overwrite"], [], ["--overwrite"]):
        assert cli(*command, *flags).status == 0
        assert backups() == {f"{Path(path).name}.bak": THESIS.encode()}
        assert Path(path).read_text(encoding="utf-8") != THESIS


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.json", "a.tex", "a.html"])
def test_a_report_replaces_a_foreign_file_only_when_asked_and_keeps_it(cli, records, name):
    refused_then_kept(cli, name, "report", "--results", "results", "--out", name)


@pytest.mark.parametrize("name", ["a.md", "a.svg", "a.pdf", "a.png"])
def test_an_unmarked_figure_or_page_is_kept_with_a_warning_and_so_is_an_older_backup(records, capsys, name):
    write(name, THESIS)
    write(f"{name}.bak", "older")
    report(name)
    assert f"kept as {name}.2.bak" in capsys.readouterr().err
    report(name)
    assert backups() == {f"{name}.bak": b"older", f"{name}.2.bak": THESIS.encode()}
    assert "kept" not in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["markdown", "svg"])
def test_the_format_asked_for_gives_no_right_to_another_kind_of_file(records, kind):
    write("thesis.tex", THESIS)
    with pytest.raises(InputError, match="did not write it"):
        report("thesis.tex", format=kind)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "task,method,score\nmine,mine,1\n"),
        ("a.json", '{"summary": [{"title": "mine"}]}'),
        ("a.html", "<!doctype html>\n<html><title>Mine</title>"),
        ("a.tex", "% Needs \\usepackage{booktabs}.\n\\documentclass{book}\n"),
        ("a.txt", "Notes, light reading. The best is yet to come.\n"),
    ],
)
def test_a_file_that_only_looks_like_a_report_is_refused(records, name, text):
    write(name, text)
    with pytest.raises(InputError, match="did not write it"):
        report(name)


def test_a_paper_or_an_annotated_copy_that_holds_our_figure_is_kept(records):
    report("figure.pdf")
    figure = Path("figure.pdf").read_bytes()
    theirs = {"paper.pdf": b"%PDF-1.5\n%\xd0\xd4\xc5\xd8\n" + figure, "notes.pdf": figure + b"9 0 obj\n%%EOF\n"}
    for name, content in theirs.items():
        Path(name).write_bytes(content)
        report(name)
    assert backups() == {f"{name}.bak": content for name, content in theirs.items()}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", (RELEASED / "1/report.json").read_text(encoding="utf-8")),
        ("a.json", (RELEASED / "2/report.json").read_text(encoding="utf-8")),
        ("a.csv", "task,method,kind,profile,sample,study,labels,fingerprint,encoder\r\n"),
        ("a.tex", "% Needs \\usepackage{booktabs}.\n\n\\subsection*{sms: profile light, encoder tiny, on cpu}\n"),
        ("a.txt", "sms (synthetic sample): profile light, encoder tiny, on cpu (x86_64)\n"),
        ("a.txt", "sms, light, 16 gold documents. The best model is relabel, with a macro_f1 of 0.484.\n"),
        ("a.txt", ""),
    ],
    ids=range(7),
)
def test_an_earlier_release_s_report_is_replaced(records, name, text):
    write(name, text)
    report(name)
    assert "baseline" in Path(name).read_text(encoding="utf-8")
    assert backups() == {}


def test_a_folder_or_a_pipe_is_never_replaced(records):
    Path("folder.md").mkdir()
    os.mkfifo("pipe.md")
    for name in ("folder.md", "pipe.md"):
        with pytest.raises(InputError, match="name a file"):
            report(name, overwrite=True)


def test_the_leaderboard_keeps_unmarked_pages_and_refuses_other_files_before_it_runs(cli, records, monkeypatch):
    write("leaderboard.md", THESIS)
    write("results/sms/README.md", "notes")
    write("results/overview.svg", "drawing")
    for _ in range(2):
        bench.leaderboard()
        assert backups() == {
            "leaderboard.md.bak": THESIS.encode(),
            "README.md.bak": b"notes",
            "overview.svg.bak": b"drawing",
        }
    bench.leaderboard(check=True)
    for path in list(Path().rglob("*.bak")):
        path.unlink()
    refused_then_kept(cli, "thesis.tex", "leaderboard", "--out", "thesis.tex")
    monkeypatch.setattr("bench.runs.publishing.publish", lambda *_: pytest.fail("it ran"))
    with pytest.raises(InputError, match="did not write it"):
        bench.leaderboard(run=True, out=write("other.tex", THESIS))


def test_a_run_refuses_a_foreign_file_of_predictions_before_it_trains(cli):
    path = write("out/helpline/majority/seed-1.csv", THESIS)
    command = "run", "--method", "majority", "--task", own_task(), "--seeds", "0,1", "--predictions", "out"
    assert cli(*command).status == 2
    assert not list(Path().rglob("*.json"))
    refused_then_kept(cli, path, *command)


def test_a_file_that_appears_during_a_run_is_kept(monkeypatch):
    from bench.runs.execution import execute

    def execute_beside_a_user(plan):
        write(plan.job.predictions, THESIS)
        return execute(plan)

    monkeypatch.setattr("bench.commands.run.execute", execute_beside_a_user)
    bench.run("majority", own_task(), seeds=0, predictions="out")
    assert backups() == {"seed-0.csv.bak": THESIS.encode()}


def test_predict_replaces_predictions_but_not_those_with_a_column_added(cli):
    bench.run("majority", own_task(), seeds=0, save="models")
    refused_then_kept(cli, "out.csv", "predict", "models/majority", "chats.csv", "--out", "out.csv")
    shutil.copy(RELEASED / "1/predictions.csv", "out.csv")
    bench.predict("models/majority", "chats.csv", out="out.csv")
    write("out.csv", ",".join([*read_csv("out.csv")[0], "reviewed (me)"]) + "\n")
    with pytest.raises(InputError, match="did not write it"):
        bench.predict("models/majority", "chats.csv", out="out.csv")


def test_data_check_replaces_only_a_table_of_folds(cli):
    refused_then_kept(cli, "folds.csv", "data", "check", "--task", own_task(), "--folds", "folds.csv")


def test_new_replaces_a_file_only_when_asked_since_users_edit_what_it_writes(cli):
    write("mine.py", THESIS)
    assert "--overwrite" in cli("new", "method", "mine").err
    assert cli("new", "method", "mine", "--overwrite").status == 0
    assert cli("new", "method", "mine").status == 2
    assert backups() == {"mine.py.bak": THESIS.encode()}
