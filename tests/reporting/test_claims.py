"""The rule for the papers' claims, on invented records. A score is the right answers of 200, in every seed."""

from dataclasses import replace

import numpy as np
import pytest
from invented import CODED, YES_OR_NO, row_records

from bench import Claim, FairTest, Paper, Schema, Task
from bench.reporting.board import Board
from bench.reporting.claims import Judged
from bench.runs import plugins
from bench.runs.publishing import design
from bench.scoring.intervals import Resampled
from bench.scoring.strata import mean_over
from bench.studies import MAIN, Design, Row

ONE, TWO = Row("one", "", 20), Row("two", "", 20)
KINDS = {"baseline": "baseline", "placebo": "control", "full": "control", "a": "method", "b": "method", "c": "method"}
SCHEMAS = {"one": YES_OR_NO, "two": YES_OR_NO, "coded": CODED, "codes_only": Schema(codes=CODED.codes)}
TASKS = {name: type(name, (Task,), {"schema": schema}) for name, schema in SCHEMAS.items()}


def board(scores, unplanned=()):
    """`scores` gives each place's methods. One whose score is None is planned, and has not run."""
    rights = {place.beside(method): right for place, methods in scores.items() for method, right in methods.items()}
    planned = {row: MAIN for row in rights if row.method not in unplanned and row.task not in unplanned}
    records = [
        record
        for row, right in rights.items()
        if right is not None
        for record in row_records(row, right, KINDS[row.method], schema=SCHEMAS[row.task])
    ]
    return Board(Design(planned, KINDS, {}), records, TASKS)


def judged(scores, gain=0.05, fair=None, unplanned=(), metric="", **claim):
    paper = type("Some", (Paper,), {"fair_test": fair or FairTest(), "metric": metric})
    return Judged(board(scores, unplanned), paper, Claim("It helps", **{"method": "a", "gain": gain, **claim}))


# k more right answers are a gain of k / 200, with a standard error of about √k / 200.
@pytest.mark.parametrize(
    ("right", "published", "verdict"),
    [
        (140, 0.05, "holds"),
        (110, 0.3, "holds"),  # although it is far below the published effect
        (101, 0.05, "not found here"),  # +0.005 ± 0.010, and 0.014 could be detected
        (60, 0.1, "not found here"),
        (103, 0.03, "inconclusive"),  # +0.015 ± 0.017 takes in the published effect
        (97, 0.01, "inconclusive"),  # -0.015 ± 0.017 excludes it, but only 0.024 could be detected
        (101, None, "inconclusive"),
        (None, 0.05, "not tested"),
    ],
)
def test_the_four_verdicts(right, published, verdict):
    assert judged({ONE: {"baseline": 100, "a": right}}, published).verdict == verdict


@pytest.mark.parametrize(("placebo", "verdict"), [(120, "holds"), (140, "inconclusive"), (None, "not tested")])
def test_a_gain_must_be_above_its_placebos(placebo, verdict):
    assert judged({ONE: {"baseline": 100, "a": 140, "placebo": placebo}}, control="placebo").verdict == verdict


def test_the_correction_covers_the_claims_comparisons_and_no_other_row():
    slight = {"baseline": 100, "a": 105}  # p = 0.025
    assert judged({ONE: slight | {"b": 101, "c": 99}}).verdict == "holds"
    three = {ONE: slight, TWO: {"baseline": 100, "a": 101}, replace(TWO, gold=50): {"baseline": 100, "a": 99}}
    assert judged(three, 0.01).verdict == "inconclusive"
    assert judged(three, 0.01, unplanned=["two"]).verdict == "holds"


@pytest.mark.parametrize(("right", "says_so"), [(104, True), (101, False)])
def test_a_claim_that_is_not_found_at_its_published_size_says_if_the_mean_gain_is_above_0(right, says_so):
    claim = judged({place: {"baseline": 100, "a": right} for place in (ONE, TWO)}, 0.1)
    assert (claim.verdict, "excludes 0" in claim.cells()[-1]) == ("not found here", says_so)


def test_a_claim_says_where_it_holds_and_its_mean_weighs_each_task_the_same():
    scores = {ONE: 140, replace(ONE, gold=50): 120, TWO: 98}
    claim = judged({place: {"baseline": 100, "a": right} for place, right in scores.items()})
    assert claim.as_json()["gain"] == pytest.approx(((0.2 + 0.1) / 2 - 0.01) / 2)
    assert claim.cells()[-1] == "Holds on one (gold 20, gold 50). Also tested on two (gold 20)."


@pytest.mark.parametrize(
    ("right", "alone", "verdict"),
    [(101, "not found here", "inconclusive"), (105, "holds", "inconclusive"), (140, "holds", "holds")],
)
def test_a_claim_with_missing_runs_gets_only_a_verdict_that_they_cannot_change(right, alone, verdict):
    run, waiting = {ONE: {"baseline": 100, "a": right}}, {"baseline": 100, "a": None}
    claim = judged(run | {TWO: waiting, replace(TWO, gold=50): waiting})
    assert (judged(run).verdict, claim.verdict) == (alone, verdict)
    assert claim.cells()[-1].startswith("INCOMPLETE: 2 comparisons of 3 not run yet.")


@pytest.mark.parametrize(
    ("fair", "fit", "unfit"),
    [
        (FairTest(tasks=("one",)), ONE, TWO),
        (FairTest(trained_encoder=True), replace(ONE, profile="finetune"), replace(ONE, encoder="roberta-base")),
        (FairTest(codes_and_label=True), Row("coded", ""), ONE),
        (FairTest(codes_and_label=True), Row("coded", ""), Row("codes_only", "")),
        (FairTest(tuned=True), replace(ONE, trials=8), ONE),
    ],
)
def test_only_an_eligible_run_tests_a_claim(fair, fit, unfit):
    verdicts = [judged({place: {"baseline": 100, "a": 140}}, fair=fair).verdict for place in (fit, unfit)]
    assert verdicts == ["holds", "not tested"]


@pytest.mark.parametrize(("changed", "verdict"), [(0.5, "not found here"), (0.01, "not tested")])
@pytest.mark.parametrize("claim", [Claim("It helps", "a", 0.05), Claim("It hurts", "baseline", 0.05, "a")])
def test_a_view_that_changes_almost_nothing_tests_no_claim(claim, changed, verdict):
    plain = board({ONE: {"baseline": 100, "a": 101}})
    noted = [record.model_copy(update={"notes": {"segments changed by a": changed}}) for record in plain.records]
    assert Judged(Board(plain.design, noted, TASKS), Paper, claim).verdict == verdict


@pytest.mark.parametrize(("right", "best"), [(120, ["a"]), (None, [])])
def test_no_score_is_the_best_while_a_planned_row_has_not_run(right, best):
    (table,) = board({ONE: {"baseline": 100, "a": 140, "b": right}}).tables
    assert [row.name for row in table.best] == best


def test_sides_that_are_tuned_unlike_are_not_compared():
    scores = {replace(ONE, trials=8): {"a": 140}, replace(ONE, trials=2): {"baseline": 100}, ONE: {"baseline": 100}}
    assert judged(scores, fair=FairTest(tuned=True)).verdict == "not tested"


@pytest.mark.parametrize(
    ("full", "published", "verdict"),
    [(111, 0.05, "holds"), (109, 0.05, "not tested"), (None, 0.05, "not tested"), (109, None, "holds")],
)
def test_the_ceiling_must_gain_the_published_effect_at_that_budget(full, published, verdict):
    scores = {ONE: {"baseline": 100, "a": 140, "full": full}, replace(ONE, gold=50): {"baseline": 100, "full": 199}}
    assert judged(scores, published, FairTest(ceiling="full")).verdict == verdict


def test_a_claim_may_be_of_a_loss_or_against_another_method():
    scores = {ONE: {"baseline": 100, "a": 60, "b": 140, "c": 141}}
    loss = judged(scores, 0.1, method="baseline", against="a")
    assert loss.cells()[:4] == ("It helps (a)", "Holds", "-0.100", "-0.200 (-0.256 to -0.144)")  # 1.97 √(.16 / 199)
    assert judged(scores, 0.1, method="baseline", against="b").verdict == "not found here"
    assert judged(scores, 0.1, method="c", against="b").verdict == "not found here"


def test_a_claim_of_consistency_holds_where_violations_fall():
    # Of wrong answers, which are the opposite of the gold, a third have a plan and no ideation.
    scores = {Row("coded", ""): {"baseline": 100, "a": 190, "b": 100}}
    assert judged(scores, None, against="b", violations="codes").verdict == "holds"
    assert judged(scores, None, method="b", against="a", violations="codes").verdict == "inconclusive"
    assert judged(scores, None, violations="joint").verdict == "not tested"


def test_the_papers_metric_stands_beside_the_tasks_own():
    claim = judged({Row("coded", ""): {"baseline": 0, "a": 200}, ONE: {"baseline": 0, "a": 100}}, metric="recall/yes")
    assert claim.as_json()["gain"] == pytest.approx(0.75)
    assert claim.as_json()["paper_gain"] == pytest.approx(0.5)


def test_the_real_claims_are_to_be_tested_where_the_papers_conditions_are_met():
    planned = Board(design(), [], plugins.registry(Task).classes)

    def places(name):
        paper = plugins.find(Paper, name)
        awaited = [Judged(planned, paper, claim).awaited for claim in paper.claims]
        assert all(awaited)
        return {(row.task, row.gold, row.profile, row.trials) for rows in awaited for row in rows}

    assert places("yang2021") == {("cssrs_llm", 500, "finetune", 0)}
    budgets = ("epitome", 20), ("epitome", 100), ("irf", 20), ("irf", 100), ("annomi", 8), ("p4g", 8)
    assert places("medina2023") == {(task, gold, "light", 8) for task, gold in budgets}


def test_a_tables_verdicts_are_given_once_no_missing_row_can_change_them_and_no_other_row_does():
    def p_holm(unplanned=(), **rights):
        return board({ONE: {"baseline": 100, **rights}}, unplanned).comparison(ONE.beside("a")).p_holm

    assert p_holm(a=105) == p_holm(a=105, b=101, c=99, placebo=None, unplanned="bc") == pytest.approx(0.025, abs=0.001)
    assert p_holm(a=105, b=101, c=99) > 0.05 > p_holm(a=105, b=140, c=140)
    assert p_holm(a=105, b=None, c=None) is None
    assert p_holm(a=140, b=None, c=None) == pytest.approx(3 * p_holm(a=140), rel=1e-6, abs=0)
    assert p_holm(a=101, b=None, c=None) > 0.05


def test_the_mean_gains_interval_covers_it_although_a_tasks_budgets_share_documents_and_seeds():
    random, covered, as_if_independent = np.random.default_rng(0), 0, 0

    def task(gains, documents):
        of_documents, of_seeds = random.normal(0, 0.3, documents), random.normal(0, 0.02, 5)
        for gain in gains:
            table = gain + of_documents + of_seeds[:, None] + random.normal(0, 0.05, documents)
            each = table.mean(0)
            yield Resampled(each.mean(), (each.sum() - each) / (documents - 1), table.mean(1))

    for _ in range(600):
        strata = [list(task((0.1, 0.05, 0.0), 100)), list(task((0.02, 0.0), 300))]
        ours, naive = mean_over(strata).interval, mean_over([[one] for alike in strata for one in alike]).interval
        covered += ours.low < 0.03 < ours.high
        as_if_independent += naive.low < 0.034 < naive.high
    assert 0.93 < covered / 600 < 0.98
    assert as_if_independent / 600 < 0.85
