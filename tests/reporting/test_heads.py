"""Reports of a task whose two speakers each have a head of their own."""

import numpy as np
import pytest
from invented import SEEDS, TWO_SPEAKERS, invented_record, invented_table, write_records
from matplotlib.figure import Figure

import bench
from bench.display.blocks import Figure as FigureBlock
from bench.display.blocks import Grid, unfolded
from bench.reporting.for_paper import paper_tables
from bench.reporting.overall import blocks_of
from bench.reporting.subgroups import Subgroups


@pytest.fixture(scope="module")
def table():
    return invented_table("talks", {"baseline": 30, "a": 54}, schema=TWO_SPEAKERS, size=60)


def grids(table):
    return {block.title: block for block in unfolded(blocks_of([table])) if isinstance(block, Grid)}


def test_the_ranking_has_every_heads_score_and_each_further_head_its_comparisons(table):
    ranking, *_ = (shown := grids(table)).values()
    cells = dict(zip(ranking.header, ranking.rows[0], strict=False))
    # The last six documents are wrong, and every class takes its turn: so each class has the accuracy as its F1.
    assert (cells["therapist.macro_f1 ± sd"], cells["client.macro_f1"]) == ("0.900 ± 0.000", "0.900")
    client = shown["The head client, corrected by itself"]
    assert (client.header[1], client.rows[0][3]) == ("client.macro_f1 ± sd", "+0.400*")


def test_each_head_has_its_classes_calibration_and_confusions(table):
    shown = grids(table)
    assert [row[1:] for row in shown["a: confusions of therapist, summed over seeds"].rows] == [
        ("90", "10", "0"),
        ("0", "90", "10"),
        ("10", "0", "90"),
    ]
    assert [row[0] for row in shown["a: confusions of topic, summed over seeds"].rows] == [
        "topic.drink",
        "topic.no_code",
    ]
    classes = shown["a: by client, with 95% intervals over the test groups"]
    assert [(row[0], row[3][:5], row[4]) for row in classes.rows] == [
        ("change", "0.900", "30"),
        ("stay", "0.900", "30"),
    ]
    assert classes.header[-1] == "Calibration error"
    metrics = {row[0] for block in unfolded(blocks_of([table])) if isinstance(block, Grid) for row in block.rows}
    assert {f"{head.name}.calibration_error" for head in TWO_SPEAKERS.heads} <= metrics


def test_a_paper_gets_each_heads_scores_and_the_f1_of_its_classes(table):
    shown = dict(paper_tables([table]))
    assert list(shown) == [
        f"{table.title}{head}{kind}" for head in ("", " client", " topic") for kind in ("", " by class")
    ]
    client, classes = shown[f"{table.title} client"], shown[f"{table.title} client by class"]
    assert (client.header[1], client.rows[0][3]) == ("client.macro_f1 ± sd", "+0.400*")
    assert [classes.header, *classes.rows] == [
        ("Method", "change", "stay"),
        ("a", "0.900", "0.900"),
        ("baseline", "0.500", "0.500"),
    ]


def test_every_head_has_a_reliability_diagram(table):
    figures = [block for block in unfolded(blocks_of([table])) if isinstance(block, FigureBlock)]
    assert [figure.caption.split("'")[1] for figure in figures[1:4]] == ["therapist", "client", "topic"]
    figures[2].draw(canvas := Figure())
    assert canvas.axes[0].lines[1].get_xydata()[-1][0] == pytest.approx(0.9375)


def test_subgroups_are_scored_on_every_head(table):
    subgroups = Subgroups.of(table, {"early": range(30), "late": range(30, 60)})
    late = {s["metric"]: s["score"] for s in subgroups.scores if (s["method"], s["value"]) == ("a", "late")}
    assert late == pytest.approx(dict.fromkeys(("therapist.macro_f1", "client.macro_f1", "topic.micro_f1"), 0.8))
    assert sum(isinstance(block, Grid) for block in subgroups.blocks("half")) == 6


def test_stored_records_are_compared_on_any_head():
    rights = {"baseline": 30, "a": 54}
    write_records(
        "results/local",
        [invented_record("t", m, n, seed=s, schema=TWO_SPEAKERS, size=60) for m, n in rights.items() for s in SEEDS],
    )
    assert bench.compare("a", "baseline", "t", metric="client.macro_f1")["difference"] == pytest.approx(0.4)
    assert bench.compare("a", "baseline", "t")["further_verdicts"]["client.macro_f1"].startswith(
        "a is significantly better than baseline (client.macro_f1 +0.400"
    )
    best = bench.report()["summary"][0]
    assert best["codes"]["client.change"]["f1"]["score"] == pytest.approx(0.9)
    assert np.trace(best["confusion"]["client"]) == 270
