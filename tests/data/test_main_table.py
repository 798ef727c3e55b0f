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
