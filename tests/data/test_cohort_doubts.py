"""A cohort's people and skipped labels, which would give a wrong share or interval."""

import pytest

import bench
from bench import InputError
from bench.data.splits import FOLDS
from support import write, write_csv

LABELS = 'name = "own"\nfile = "t.csv"\nlabels = ["low", "high"]\n'


def posts(column, people):
    rows = ([i, f"{('sunny', 'bleak')[i % 2]} n{i}", ("low", "high")[i % 2], f"p{i % people}"] for i in range(100))
    return [["document", "text", "label", column], *rows]


def low_end(table, **options):
    write_csv("c.csv", table)
    return bench.predict("models/tfidf", "c.csv", **options)["summary"][-1]["low"]


def save(keys):
    bench.run("tfidf", write("task.toml", LABELS + keys), seeds=0, save="models")


def test_a_column_that_the_task_dismissed_does_not_hide_a_cohorts_people():
    write_csv("t.csv", posts("clinic", 7))
    save('columns.group = ""')
    assert low_end(posts("clinic", 10)) == pytest.approx(0.404, abs=0.005)  # Wilson's, for 50 of 100
    assert low_end(posts("group", 10)) < 0.25
    for name in ("patient", "case_id"):
        with pytest.raises(InputError, match=f"--column group={name}"):
            low_end(posts(name, 10))
    assert low_end(posts("case_id", 10), columns={"group": "case_id"}) < 0.25


@pytest.mark.parametrize("name", ["group", "topic_id"])
def test_a_column_that_the_task_dismissed_stays_dismissed(name):
    write_csv("t.csv", posts(name, 7))
    save('columns.group = ""')
    assert low_end(posts(name, 10)) == pytest.approx(0.404, abs=0.005)


def test_labels_that_are_skipped_beside_codes_stop_but_those_of_the_table_skip_none():
    def turns(label):
        return [[i, j, label(i), ("plan", "none")[j]] for i in range(40) for j in (0, 1)]

    def table(label):
        rows = ([i, f"turn {j} of n{i}", *rest] for i, j, *rest in turns(label))
        return [["document", "text", "label", "codes"], *rows]

    def every(i):
        return ("low", "high")[i % 2]

    def some(i):
        return every(i) * (i % 4 != 1)

    codes, header = 'codes = ["plan"]\n', ["document", "segment", "label", "codes"]
    write_csv("t.csv", table(every))
    save(codes)
    write_csv("r.csv", [header, *turns(some)])
    with pytest.raises(InputError, match=r"skipped 10 documents.*--skipped-at-random"):
        low_end(table(every), gold_sheet="r.csv")

    write_csv("b.csv", [[*header, "fold"], *([*row, row[0] % FOLDS] for row in turns(some))])
    task = write("task.toml", f'{LABELS}{codes}gold_files = ["b.csv"]')
    write_csv("t.csv", [row[:2] for row in table(some)])
    with pytest.raises(InputError, match="skipped 10 documents"):
        bench.load_corpus(task).split(0)
    write_csv("t.csv", [row[:3] for row in table(some)])
    assert len(bench.load_corpus(task).split(0).test) == 8
