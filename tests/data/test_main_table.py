"""Which rows are one segment, and the roles and people that a table may hide."""

import pytest

import bench
from bench import InputError, Schema
from support import write, write_csv

SCHEMA = Schema(codes=("worry", "coping"))


def codes_of_segments(rows):
    write_csv("t.csv", rows)
    return [";".join(sorted(s.codes)) for d in bench.read_documents("t.csv", SCHEMA) for s in d.segments]


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2)], ids=["by highlight", "by tag"])
def test_a_row_for_each_tag_is_one_segment(order):
    rows = [
        [1, "d", "I fret.", "worry"],
        [2, "d", "I fret, and walk.", "worry"],
        [2, "d", "I fret, and walk.", "coping"],
    ]
    codes = codes_of_segments([["id", "document", "text", "codes"], *(rows[i] for i in order)])
    assert sorted(codes) == ["coping;worry", "worry"]


def test_a_turn_that_is_said_twice_stays_two_segments():
    rows = [["d", "Yes.", "worry"], ["d", "Go on.", "none"], ["d", "Yes.", "coping"]]
    assert codes_of_segments([["document", "text", "codes"], *rows]) == ["worry", "", "coping"]


@pytest.mark.parametrize("cell", ["worry,coping", "Coping, worry", "worry\ncoping", "worry; coping,"])
def test_codes_may_be_separated_by_commas(cell):
    assert codes_of_segments([["text", "codes"], ["I fret, and walk.", cell]]) == ["coping;worry"]


def test_a_role_that_is_nearly_the_coded_one_is_refused_until_it_is_listed():
    rows = [
        [f"c{i}", role, f"{role} {i}", "worry" * (role == "client")] for i in range(6) for role in ("helper", "client")
    ]
    write_csv("t.csv", [["document", "role", "text", "codes"], *rows, ["c0", "clinet", "and more", ""]])
    keys = 'name = "own"\nfile = "t.csv"\ncodes = ["worry"]\ncoded_role = "client"\n'
    with pytest.raises(InputError, match=r"row 14: its role, in 1 row, is nearly 'client'.*other_roles"):
        bench.load_corpus(write("task.toml", keys))
    assert bench.load_corpus(write("task.toml", keys + 'other_roles = ["Clinet"]')).size == (6, 13)


def test_a_column_of_people_that_the_task_does_not_name_is_refused_until_a_key_decides():
    write_csv("t.csv", [["user_id", "text", "label"], *([f"u{i % 6}", f"post {i}", "ab"[i % 2]] for i in range(18))])
    keys = 'name = "own"\nfile = "t.csv"\nlabels = ["a", "b"]\n[columns]\n'
    with pytest.raises(InputError, match="several documents share a value of 'user_id'"):
        bench.load_corpus(write("task.toml", keys))
    for name, groups in (("user_id", 6), ("", 18)):
        assert bench.check_data(write("task.toml", f'{keys}group = "{name}"'))["groups"] == groups


def notes(path, numbers, **columns):
    columns = {"document": "d{}".format, "text": "note {}".format, "label": lambda i: "ab"[i % 2], **columns}
    columns = {name: cell for name, cell in columns.items() if cell}
    write_csv(path, [columns, *([cell(i) for cell in columns.values()] for i in numbers)])


def check(keys):
    return bench.check_data(write("task.toml", f'name = "own"\nlabels = ["a", "b"]\n{keys}'))


@pytest.mark.parametrize("name", ["mrn", "patient number", "participant_code", "prolific_pid", "study_id"])
def test_people_are_noticed_in_a_file_of_labels_and_across_files(name):
    person = {name: lambda i: f"p{i % 10}"}
    notes("1.csv", range(10), **person)
    notes("2.csv", range(10, 20), **person)
    notes("texts.csv", range(20), label=None)
    notes("labels.csv", range(20), text=None, **person)
    for files in ('file = ["1.csv", "2.csv"]', 'file = "texts.csv"\nlabels_file = "labels.csv"'):
        with pytest.raises(InputError, match=f"share a value of '{name}'"):
            check(files)
        assert check(f'{files}\n[columns]\ngroup = "{name}"')["groups"] == 10


@pytest.mark.parametrize(
    ("column", "sides", "key"), [("split", ["train", "dev", "test"], ""), ("group", "uvwxyz", "group")]
)
def test_people_who_cross_fixed_splits_or_groups_are_refused_until_a_key_decides(column, sides, key):
    side = {column: lambda i: sides[i % len(sides)]}
    notes("t.csv", range(36), mrn=lambda i: f"p{i % 12}", **side)
    assert check('file = "t.csv"')["documents"] == 36
    notes("t.csv", range(36), mrn=lambda i: f"p{i // 3}", **side)
    with pytest.raises(InputError, match=f"share a value of 'mrn'.*`group = \"{key}\"`"):
        check('file = "t.csv"')
    assert check(f'file = "t.csv"\n[columns]\ngroup = "{key}"')["documents"] == 36


def test_a_table_that_marks_only_one_class_is_refused():
    notes("t.csv", range(20), label=lambda i: "b" * (i % 2))
    with pytest.raises(InputError, match="all gold under 'label' is 'b'"):
        bench.load_corpus(write("task.toml", 'name = "own"\nlabels = ["a", "b"]\nfile = "t.csv"'))


def test_votes_that_count_rows_from_another_start_are_refused():
    notes("t.csv", range(20), document=None)
    write_csv("v.csv", [["document", "vote"], *([i, "ab"[i % 2]] for i in range(20))])
    with pytest.raises(InputError, match="no document has the id 0"):
        check('file = "t.csv"\n[labellers]\nv = { file = "v.csv" }')
