"""The matrix, the claims and the findings, on tables whose scores are known."""

import pytest
from invented import invented_table
from scipy.stats import kendalltau, rankdata

from bench import Claim, Paper
from bench.display.blocks import Strong
from bench.reporting.answer import answers
from bench.reporting.budgets import make_curves
from bench.reporting.claims import judge, verdict_on
from bench.reporting.encoders import Agreement, share_alike, tau
from bench.reporting.findings import findings
from bench.reporting.matrix import Matrix, mean_ranks
from bench.reporting.tables import make_tables

KINDS = {"placebo": "control", "floor": "reference"}


def test_the_mean_rank_is_among_the_methods_that_ran_on_every_task():
    first = invented_table("one", {"baseline": 100, "a": 150, "b": 100, "rare": 190, "placebo": 199}, KINDS)
    second = invented_table("two", {"baseline": 120, "a": 110, "b": 130, "placebo": 199}, KINDS)
    expected = (rankdata([-100, -150, -100]) + rankdata([-120, -110, -130])) / 2
    assert mean_ranks([first, second]) == dict(zip(("baseline", "a", "b"), expected, strict=True))


def test_a_matrix_marks_significant_differences_and_the_best_that_is_no_control():
    first = invented_table("one", {"baseline": 100, "a": 150, "b": 101, "placebo": 199}, KINDS)
    second = invented_table("two", {"baseline": 120, "a": 80, "floor": 100}, KINDS)
    grid = Matrix.of([first, second]).grid(as_differences=True)
    assert [tuple(row) for row in grid.rows[2:]] == [
        ("baseline", "0.500", "0.600", "1.5"),
        ("a", "+0.250*", "-0.200*", "1.5"),
        ("b", "+0.005", "", ""),
        ("floor (reference)", "", "-0.100*", ""),
        ("placebo (control)", "+0.495*", "", ""),
    ]
    assert [cell for row in grid.rows for cell in row[1:3] if isinstance(cell, Strong)] == ["0.600", "+0.250*"]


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


def test_findings_state_wins_with_their_controls_and_losses_and_ties():
    tables = [
        invented_table("one", {"baseline": 100, "a": 140, "placebo": 139}, KINDS),
        invented_table("two", {"baseline": 100, "a": 101, "b": 60}),
        invented_table("one", {"baseline": 100, "a": 140, "placebo": 100}, KINDS, "finetune"),
    ]
    assert findings(tables, [], {"a": "placebo"}) == [
        "On one, a is significantly better than the baseline with invented (+0.200). "
        "Its control placebo gains as much (+0.195).",
        "No method is significantly better than the baseline on two, with invented. Only a and b ran there.",
        "On two, b is significantly worse than the baseline with invented (-0.200).",
        "On one, a is significantly better than the baseline with invented under finetune (+0.200). "
        "Its control placebo gains significantly less (+0.000).",
    ]


def under(encoder, right):
    return invented_table("one", right, encoder={"name": encoder, "revision": encoder})


def test_a_finding_says_on_which_encoders_it_holds():
    rights = {"all-MiniLM-L6-v2": 140, "bert-base-uncased": 101, "roberta-base": 60}
    assert findings([under(name, {"baseline": 100, "a": right}) for name, right in rights.items()], [], {})[0] == (
        "On one, a is significantly better than the baseline with MiniLM (+0.200). "
        "It is significantly worse with RoBERTa (-0.200). It is not significantly different with BERT (+0.005)."
    )


def test_a_method_that_wins_only_with_another_encoder_is_named_too():
    tables = [under("x", {"baseline": 100, "a": 140, "b": 101}), under("y", {"baseline": 100, "b": 140})]
    assert findings(tables, [], {})[:2] == [
        "On one, a is significantly better than the baseline with x (+0.200).",
        "On one, b is significantly better than the baseline with y (+0.200). "
        "It is not significantly different with x (+0.005).",
    ]


def test_a_task_that_ran_with_several_encoders_counts_once_in_a_verdict():
    paper = type("One", (Paper,), {"claims": (Claim("It helps", "a", 0.02),)})
    tables = [under(name, {"baseline": 100, "a": 103}) for name in "xyz"]
    tables += [invented_table(task, {"baseline": 100, "a": 100}) for task in ("two", "three")]
    (judged,) = judge([paper], tables)
    assert [len(places) for places in judged.places.values()] == [0, 2, 3]
    assert judged.verdict == "does not hold"


def test_a_loss_says_on_which_encoders_it_does_not_hold():
    rights = {"all-MiniLM-L6-v2": 60, "bert-base-uncased": 101, "roberta-base": 99}
    assert findings([under(name, {"baseline": 100, "a": right}) for name, right in rights.items()], [], {})[1] == (
        "On one, a is significantly worse than the baseline with MiniLM (-0.200). "
        "It is not significantly different with BERT (+0.005) or RoBERTa (-0.005)."
    )


@pytest.mark.parametrize(("right", "winner"), [(141, "a"), (180, "a+b")])
def test_a_composition_is_credited_only_where_it_beats_its_first_part(right, winner):
    table = invented_table("one", {"baseline": 100, "a": 140, "a+b": right})
    assert findings([table], [], {})[0].startswith(f"On one, {winner} is significantly better")


def test_the_answers_of_several_encoders_each_name_theirs():
    tables = [under(name, {"baseline": 100, "a": 140}) for name in "xy"]
    assert [text.lead for text in answers(tables)] == [f"one, light, 100 gold documents, encoder {x}." for x in "xy"]
    assert answers(tables[:1])[0].lead == "one, light, 100 gold documents."


def test_the_agreement_of_encoders_is_kendalls_tau():
    first, second = [100, 150, 151, 60], [100, 151, 150, 140]
    tables = [under(name, dict(zip("abcd", own, strict=True))) for name, own in (("x", first), ("y", second))]
    pairs = Agreement(tables).pairs
    assert tau(pairs) == pytest.approx(kendalltau(first, second).statistic)
    assert share_alike(pairs) == "80%"  # b and c are too close to count, and a and d change places


def test_a_view_that_changes_almost_nothing_has_no_rank_and_costs_the_others_no_significance():
    def table(share):
        return invented_table(
            "one", {"baseline": 100, "a": 106, "view": 199}, notes={"segments changed by view": share}
        )

    idle, active = table(0.01), table(0.5)
    assert idle.comparisons[idle.row("view")].p_holm is None
    assert idle.comparisons[idle.row("a")].p_holm == idle.comparisons[idle.row("a")].difference.p_value
    assert [[row.name for row in own.best] for own in (idle, active)] == [["a"], ["view"]]
    assert set(mean_ranks([idle])) == {"baseline", "a"}
    assert "view" not in str(Matrix.of([idle]).grid(as_differences=True).rows) + answers([idle])[0].text


def test_the_main_table_stands_first_and_a_lone_row_is_no_winner():
    lone, main = (
        invented_table("one", {"baseline": 150}, profile="finetune"),
        invented_table("one", {"baseline": 100, "a": 120}),
    )
    tables = make_tables(record for table in (lone, main) for row in table.rows for record in row.records)
    assert [(table.conditions.profile, len(table.best)) for table in tables] == [("light", 1), ("finetune", 0)]
    assert "best" not in answers([lone])[0].text


@pytest.mark.parametrize(("right", "gold", "named"), [(150, 100, True), (130, 100, False), (150, 300, False)])
def test_a_fine_tuned_baseline_above_every_frozen_method_is_named_at_the_same_budget(right, gold, named):
    light = invented_table("one", {"baseline": 100, "a": 140, "placebo": 190}, KINDS)
    finetune = invented_table("one", {"baseline": right, "a": right}, KINDS, "finetune", gold=gold)
    said = findings([light, finetune], [], {})[-1]
    assert ("above every method under light, where the best is a (0.700)." in said) == named


def test_a_finding_says_at_which_budgets_a_method_wins_and_which_methods_never_do():
    main = invented_table("one", {"baseline": 100, "a": 101, "b": 101})
    small = invented_table("one", {"baseline": 80, "a": 120, "b": 81}, study="budget", gold=50, gold_documents=38)
    said = findings([main], make_curves([small, main]), {})[-1]
    assert "a is significantly better than the baseline with 50 gold documents (+0.200)" in said
    assert "not significantly different with 100 gold documents (+0.005)" in said
    assert said.endswith("there is no significant gain from b.")


def test_the_detectable_gain_is_the_leading_methods_and_not_that_of_its_idle_rivals():
    table = invented_table("one", {"baseline": 100, "a": 140, "b": 101, "c": 101})
    # 2.8 standard errors of a paired difference in 40 of 200 documents: 2.8 * sqrt(0.2 * 0.8 / 199)
    assert "For a, the smallest gain that this data could detect is about 0.080." in answers([table])[0].text
