"""The matrix and the opening sentences, on tables whose scores are known."""

from invented import invented_table

from bench.display.blocks import Strong
from bench.reporting.answer import answers
from bench.reporting.matrix import matrix
from bench.reporting.tables import make_tables

KINDS = {"placebo": "control", "floor": "reference"}


def test_a_matrix_marks_significant_differences_and_the_best_that_is_no_control():
    first = invented_table("one", {"baseline": 100, "a": 150, "b": 101, "placebo": 199}, KINDS)
    second = invented_table("two", {"baseline": 120, "a": 80, "floor": 100}, KINDS)
    grid = matrix([first, second])
    assert [tuple(row) for row in grid.rows[2:]] == [
        ("baseline", "0.500", "0.600"),
        ("a", "0.750*", "0.400*"),
        ("b", "0.505", ""),
        ("floor (reference)", "", "0.500*"),
        ("placebo (control)", "0.995*", ""),
    ]
    assert [cell for row in grid.rows for cell in row if isinstance(cell, Strong)] == ["0.600", "0.750*"]


def under(encoder, right):
    return invented_table("one", right, encoder={"name": encoder, "revision": encoder})


def test_the_answers_of_several_encoders_each_name_theirs():
    tables = [under(name, {"baseline": 100, "a": 140}) for name in "xy"]
    assert [text.lead for text in answers(tables)] == [f"one, light, 100 gold documents, encoder {x}." for x in "xy"]
    assert next(answers(tables[:1])).lead == "one, light, 100 gold documents."


def test_a_view_that_changes_almost_nothing_has_no_rank_and_costs_the_others_no_significance():
    def table(share):
        return invented_table(
            "one", {"baseline": 100, "a": 106, "view": 199}, notes={"segments changed by view": share}
        )

    idle, active = table(0.01), table(0.5)
    assert idle.comparisons[idle.row("view")].p_holm is None
    assert idle.comparisons[idle.row("a")].p_holm == idle.comparisons[idle.row("a")].difference.p_value
    assert [[row.name for row in own.best] for own in (idle, active)] == [["a"], ["view"]]
    assert "view" not in str(matrix([idle]).rows) + next(answers([idle])).text


def test_the_main_table_stands_first_and_a_lone_row_is_no_winner():
    lone, main = (
        invented_table("one", {"baseline": 150}, profile="finetune"),
        invented_table("one", {"baseline": 100, "a": 120}),
    )
    tables = make_tables(record for table in (lone, main) for row in table.rows for record in row.records)
    assert [(table.conditions.profile, len(table.best)) for table in tables] == [("light", 1), ("finetune", 0)]
    assert "best" not in next(answers([lone])).text


def test_the_detectable_gain_is_the_leading_methods_and_not_that_of_its_idle_rivals():
    table = invented_table("one", {"baseline": 100, "a": 140, "b": 101, "c": 101})
    # 2.8 standard errors of a paired difference in 40 of 200 documents: 2.8 * sqrt(0.2 * 0.8 / 199)
    assert "For a, the smallest gain that this data could detect is about 0.080." in next(answers([table])).text
