"""The matrix, the claims and the findings, on tables whose scores are known."""

import pytest
from invented import invented_table

from bench import Claim, Paper
from bench.display.blocks import Strong
from bench.reporting.answer import answers
from bench.reporting.claims import judge, verdict_on
from bench.reporting.findings import findings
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


@pytest.mark.parametrize(
    ("right", "gain", "verdict"),
    [
        ({"a": 140, "placebo": 100}, 0.05, "holds"),
        ({"a": 140, "placebo": 139}, 0.05, "cannot be told"),
        ({"a": 101}, 0.05, "does not hold"),  # +0.005 ± 0.010
        ({"a": 101}, 0.01, "cannot be told"),
        ({"a": 101}, None, "cannot be told"),
        ({"a": 60}, None, "does not hold"),
    ],
)
def test_a_claim_holds_is_ruled_out_or_cannot_be_told(right, gain, verdict):
    table = invented_table("one", {"baseline": 100, **right}, KINDS)
    assert verdict_on(table, Claim("", "a", gain, control="placebo")) == verdict


def test_a_claim_may_be_of_a_loss_or_against_another_method():
    table = invented_table("one", {"baseline": 100, "a": 60, "b": 140, "c": 141})
    assert verdict_on(table, Claim("", "baseline", 0.1, "a")) == "holds"
    assert verdict_on(table, Claim("", "baseline", 0.1, "b")) == "does not hold"
    assert verdict_on(table, Claim("", "c", 0.1, "b")) == "does not hold"
    assert verdict_on(table, Claim("", "absent")) is None


@pytest.mark.parametrize(("share", "counts"), [(0.0, False), (0.2, False), (0.3, True)])
def test_a_view_that_changes_few_segments_tests_no_claim(share, counts):
    table = invented_table("one", {"baseline": 100, "a": 100}, notes={"segments changed by a": share})
    assert (verdict_on(table, Claim("", "a", 0.05)) is not None) == counts


@pytest.mark.parametrize(
    ("scores", "verdict"),
    [
        ((140, 140), "holds"),
        ((140, 100), "holds on some tasks"),
        ((100, 100, 103), "does not hold"),
        ((100, 103), "cannot be told"),
        ((), "cannot be told"),
    ],
)
def test_a_claims_verdict_over_its_tasks(scores, verdict):
    paper = type("One", (Paper,), {"claims": (Claim("It helps", "a", 0.02),)})
    tables = [invented_table(f"task{i}", {"baseline": 100, "a": right}) for i, right in enumerate(scores)]
    assert judge([paper], tables)[0].verdict == verdict


def under(encoder, right):
    return invented_table("one", right, encoder={"name": encoder, "revision": encoder})


def test_a_task_that_ran_with_several_encoders_counts_once_in_a_verdict():
    paper = type("One", (Paper,), {"claims": (Claim("It helps", "a", 0.02),)})
    tables = [under(name, {"baseline": 100, "a": 103}) for name in "xyz"]
    tables += [invented_table(task, {"baseline": 100, "a": 100}) for task in ("two", "three")]
    (judged,) = judge([paper], tables)
    assert [len(places) for places in judged.places.values()] == [0, 2, 3]
    assert judged.verdict == "does not hold"


@pytest.mark.parametrize(("right", "winner"), [(141, "a"), (180, "a+b")])
def test_a_composition_is_credited_only_where_it_beats_its_first_part(right, winner):
    table = invented_table("one", {"baseline": 100, "a": 140, "a+b": right})
    assert next(findings([table])).startswith(f"On one with 100 gold documents, {winner} is significantly better")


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


def test_findings_say_at_which_budgets_a_method_wins_what_that_is_worth_and_where_none_wins():
    tables = [
        invented_table("one", {"baseline": 120, "a": 121, "placebo": 199}, KINDS),
        invented_table("one", {"baseline": 80, "a": 100}, study="budget", gold=50, gold_documents=38),
        invented_table("two", {"baseline": 100, "a": 101, "b": 60}),
    ]
    win, none = findings(tables)
    # From 50 to 100 documents the baseline rises by 0.2, so a gain of 0.1 is worth half of those 50.
    assert win.startswith(
        "On one with 50 gold documents, a is significantly better than the baseline (+0.100). "
        "In further gold documents, that is worth 25 ("
    )
    assert none == "No method that ran is significantly better than the baseline on two."
