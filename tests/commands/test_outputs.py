"""A command replaces only what it wrote."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from invented import invented_record, write_records

import bench
from bench import InputError
from bench.display.outputs import Outputs
from support import own_task, write, write_csv

pytestmark = pytest.mark.usefixtures("no_rendering")
THESIS = "Chapter 1\n\nThree years of work.\n"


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


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.json", "a.tex", "a.html", "a.md", "a.svg"])
def test_a_report_replaces_a_foreign_file_only_when_asked_and_keeps_it(cli, records, name):
    refused_then_kept(cli, name, "report", "--results", "results", "--out", name)


@pytest.mark.parametrize("name", ["a.md", "a.csv", "a.pdf"])
def test_a_report_is_replaced_until_it_is_edited_and_an_older_backup_stays(records, name):
    report(name, method="vote")
    report(name)
    edited = Path(name).read_bytes() + b"checked"
    Path(name).write_bytes(edited)
    with pytest.raises(InputError, match="changed since"):
        report(name)
    write(f"{name}.bak", "older")
    report(name, overwrite=True)
    assert backups() == {f"{name}.bak": b"older", f"{name}.2.bak": edited}


def test_a_copy_under_another_name_or_another_commands_file_is_the_users():
    Outputs("report").write(Path("a.csv"), "first")
    shutil.copy("a.csv", "final.csv")
    for kind, name in (("report", "final.csv"), ("predictions", "a.csv")):
        with pytest.raises(InputError, match="did not write it"):
            Outputs(kind).prepare(Path(name), overwrite=False)


def test_without_its_receipt_a_report_is_replaced_only_by_the_same_content(records, monkeypatch):
    report("a.md")
    monkeypatch.setenv("BENCH_CACHE", "another-cache")
    with pytest.raises(InputError, match="did not write it"):
        report("a.md", method="vote")
    report("a.md")
    assert backups() == {}
    assert [path.stat().st_size for path in Path("another-cache/written").iterdir()] == [0]


@pytest.mark.parametrize("unnamed_files", [True, False])
def test_links_and_modes_stay_and_a_backup_lies_beside_the_real_file(monkeypatch, unnamed_files):
    if not unnamed_files:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    outputs, link, real = Outputs("predictions"), Path("out.csv"), Path("vault/real.csv")
    link.symlink_to(real)
    outputs.write(link, "first")
    real.chmod(0o600)
    outputs.write(link, "second")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, "second", 0o600)
    real.write_text("corrected")
    outputs.write(link, "third")
    kept = {path.name: (path.read_text(), path.stat().st_mode & 0o777) for path in real.parent.iterdir()}
    assert kept == {"real.csv": ("third", 0o600), "real.csv.bak": ("corrected", 0o600)}
    Path("hard.csv").hardlink_to(real)
    outputs.write(link, "fourth")
    assert Path("hard.csv").read_text() == "fourth"


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="only Linux has files with no name")
@pytest.mark.parametrize("step", ["chmod", "link"])
def test_a_kill_while_a_file_is_written_leaves_no_other_file(step):
    Outputs("predictions").write(Path("out/p.csv"), "first")
    program = (
        "import os, pathlib; from bench.display.outputs import Outputs\n"
        f"os.{step} = lambda *_, **__: os.kill(os.getpid(), 9)\n"
        "Outputs('predictions').write(pathlib.Path('out/p.csv'), 'second')"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == -9
    assert {path.name: path.read_text() for path in Path("out").iterdir()} in ({}, {"p.csv": "first"})


def test_an_edited_sample_is_refused_before_any_of_its_files_is_replaced(cli):
    command = "data", "sample", "--task", own_task(), "--out", "sample"
    assert [cli(*command).status for _ in range(2)] == [0, 0]
    write("sample/segments.csv", THESIS)
    Path("sample/pool.csv").unlink()
    assert "--overwrite" in cli(*command).err
    assert (Path("sample/segments.csv").read_text(), Path("sample/pool.csv").exists()) == (THESIS, False)
    assert cli(*command, "--overwrite").status == 0
    assert backups() == {"segments.csv.bak": THESIS.encode()}


def test_a_folder_or_a_pipe_is_never_replaced(records):
    Path("folder.md").mkdir()
    os.mkfifo("pipe.md")
    for name in ("folder.md", "pipe.md"):
        with pytest.raises(InputError, match="name a file"):
            report(name, overwrite=True)


def test_the_leaderboard_knows_its_pages_in_another_clone_and_refuses_an_edited_one(cli, records, monkeypatch):
    bench.leaderboard()
    monkeypatch.setenv("BENCH_CACHE", "another-cache")
    write_records("results", [invented_record("sms", "tfidf", 100, seed=seed) for seed in range(5)])
    bench.leaderboard()
    page = Path("results/sms/README.md")
    assert "tfidf" in page.read_text(encoding="utf-8")
    write(page, page.read_text(encoding="utf-8") + "A note.")
    with pytest.raises(InputError, match=r"README\.md exists"):
        bench.leaderboard()
    page.unlink()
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


def test_predict_replaces_predictions_but_not_corrected_ones(cli):
    bench.run("majority", own_task(), seeds=0, save="models")
    refused_then_kept(cli, "out.csv", "predict", "models/majority", "chats.csv", "--out", "out.csv")
    write("out.csv", Path("out.csv").read_text() + "corrected")
    with pytest.raises(InputError, match="changed since"):
        bench.predict("models/majority", "chats.csv", out="out.csv")


def test_data_check_replaces_only_a_table_of_folds(cli):
    refused_then_kept(cli, "folds.csv", "data", "check", "--task", own_task(), "--folds", "folds.csv")


def test_new_replaces_a_file_only_when_asked_since_users_edit_what_it_writes(cli):
    write("mine.py", THESIS)
    assert "--overwrite" in cli("new", "method", "mine").err
    assert cli("new", "method", "mine", "--overwrite").status == 0
    assert cli("new", "method", "mine").status == 2
    assert backups() == {"mine.py.bak": THESIS.encode()}


@pytest.mark.parametrize(("table", "column"), [("1.csv", "worry"), ("2.csv", "mood")])
def test_a_copied_task_file_with_the_same_name_does_not_replace_the_first_ones_models(table, column):
    def save(table, column, **flags):
        rows = ([i, f"post {i} of {table}", "ab"[i % 2], "ab"[i % 3 == 0]] for i in range(15))
        write_csv(table, [["document", "text", "mood", "worry"], *rows])
        keys = f'name = "own"\nfile = "{table}"\nlabels = ["a", "b"]\n[columns]\nlabel = "{column}"'
        bench.run("majority", write("task.toml", keys), seeds=[0], save="models", results="results", **flags)

    save("1.csv", "mood")
    with pytest.raises(InputError, match="another table, or another column of gold"):
        save(table, column)
    save(table, column, overwrite=True)
    assert Path("models/majority.bak/seed-0/model.json").is_file()
