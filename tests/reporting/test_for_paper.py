"""Tables and figures for a paper."""

import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from invented import SEEDS, invented_record, invented_table
from matplotlib.figure import Figure

import bench
from bench.display.blocks import Grid, Strong
from bench.display.latex import floats
from bench.reporting import figures
from bench.reporting.budgets import make_curves
from bench.reporting.for_paper import paper_tables
from bench.reporting.tables import make_tables
from support import write

PAGE = r"""\documentclass[11pt,a4paper,twocolumn]{article}
\usepackage{booktabs}
\setlength{\textwidth}{16cm}\setlength{\columnsep}{0.6cm}\setlength{\textheight}{24.7cm}
\begin{document}Text.\input{tables}\end{document}
"""


def test_a_table_has_a_caption_a_label_the_best_in_bold_and_a_star_for_significance():
    tables = [
        invented_table("one", {"baseline": 100, "a_b": 150, "placebo": 199}, {"placebo": "control"}),
        invented_table("two", {"baseline": 120, "a_b": 119}),
    ]
    text = floats(paper_tables(tables))
    assert r"a\_b & \textbf{0.750}\rlap{$^{*}$} & 0.595 \\" in text
    assert r"baseline & 0.500 & \textbf{0.600} \\" in text
    assert r"placebo (control) & 0.995\rlap{$^{*}$} & " in text
    labels = re.findall(r"\\label\{(.+)\}", text)
    assert len(set(labels)) == text.count(r"\caption{") == text.count(r"\toprule") == 3


def test_scores_on_a_sample_say_so_in_every_caption(recorded):
    captions = re.findall(r"\\caption\{(.+)", str(bench.report(results=recorded, format="latex")))
    assert len(captions) == 3
    assert all("ynthetic sample" in caption for caption in captions)


def test_a_caption_keeps_a_warning_without_its_advice():
    table = invented_table("one", {"baseline": 100}, warnings=["Texts repeat, which can raise scores. Remove them."])
    assert "which can raise scores.}" in floats(paper_tables([table]))


def awkward_grids():
    draw = random.Random(0)

    def name():
        return "".join(draw.choices("WMmil_ %&#{}~^\\<|-+=@Aa0", k=draw.choice((1, 8, 14, 60))))

    for _ in range(8):
        width, length = draw.choice((2, 7, 20)), draw.choice((1, 60))
        rows = [[name(), *(draw.choice((Strong, str))("-0.123*") for _ in range(width))] for _ in range(length)]
        yield "same name", Grid(name(), [name() for _ in range(width + 1)], rows)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
@pytest.mark.parametrize("of_records", [True, False])
def test_tables_compile_at_16_cm_with_no_overfull_box(of_records, recorded):
    if of_records:
        bench.report(results=recorded, out="tables.tex")
    else:
        write("tables.tex", floats(awkward_grids()))
    line = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", write("paper.tex", PAGE)]
    for _ in range(2):
        done = subprocess.run(line, capture_output=True, text=True, errors="replace", check=False)
    assert (done.returncode, re.findall(r"Overfull.*|LaTeX Warning: (?:Float|Label|Reference).*", done.stdout)) == (
        0,
        [],
    )


@pytest.mark.parametrize(("suffix", "start"), [("pdf", b"%PDF"), ("PNG", b"\x89PNG"), ("svg", b"<?xml")])
def test_out_writes_the_main_figure_the_same_each_time(recorded, suffix, start):
    for name in ("a", "b"):
        said = str(bench.report("chats", results=recorded, out=f"{name}.{suffix}"))
    content = Path(f"a.{suffix}").read_bytes()
    assert content.startswith(start) and content == Path(f"b.{suffix}").read_bytes()
    assert b"/Type3" not in content
    assert "Differences from the baseline" in said


def test_records_with_no_baseline_still_have_a_figure(recorded):
    assert "Test scores" in str(bench.report("chats", "rules", results=recorded, out="figure.svg"))


def drawn(blocks):
    canvas = Figure()
    next(blocks).draw(canvas)
    return canvas.axes[0]


def test_a_far_reference_does_not_squeeze_the_methods():
    table = invented_table("one", {"baseline": 180, "a": 184, "majority": 60}, {"majority": "reference"})
    axes = drawn(figures.differences(table))
    assert -0.05 < axes.get_xlim()[0] < 0 < 0.02 < axes.get_xlim()[1]
    assert [text.get_text() for text in axes.texts] == ["-0.600"]


def test_the_overview_names_the_plain_baselines_score_beside_a_changed_one():
    chosen = {"overridden": {"pooling": "mean"}}
    rows = ("baseline", 100, {}), ("baseline", 120, chosen), ("a", 150, chosen)
    records = [
        invented_record(task, m, right, seed=s, **more) for task in "vwxyz" for m, right, more in rows for s in SEEDS
    ]
    axes = drawn(figures.overview(make_tables(records)))
    assert [label.get_text() for label in axes.get_yticklabels()] == [f"{task} (0.500)" for task in "vwxyz"]


def test_runs_with_a_selector_stay_out_of_the_main_table_and_its_correction():
    chosen = {"overridden": {"select": "cover"}, "settings": {"select": "cover"}, "gold": 40}
    rows = ("baseline", 100, {"gold": 40}), ("baseline", 120, chosen), ("a", 150, chosen)
    plain, selected = make_tables(invented_record("t", m, n, seed=s, **more) for m, n, more in rows for s in SEEDS)
    assert [row.name for row in plain.rows] == ["baseline"]
    assert selected.title == "t, light, 40 gold documents from a selector"
    assert [(row.name, d.against.name) for row, d in selected.comparisons.items()] == [
        ("a select=cover", "baseline select=cover")
    ]


def test_no_two_series_share_a_colour_and_the_baseline_is_always_drawn():
    rights = {"baseline": 100, **{f"m{i}": 101 + i for i in range(10)}}
    curves = make_curves([invented_table("one", rights, gold=n, gold_documents=n, study="budget") for n in (50, 100)])
    axes = drawn(map(figures.over_budgets, curves))
    assert len({line.get_color() for line in axes.lines}) == len(axes.containers) == 6
    assert [text.get_text() for text in axes.figure.legends[0].texts] == ["baseline", "m5", "m6", "m7", "m8", "m9"]


def test_only_a_run_that_was_validated_as_it_trained_has_a_learning_curve():
    solved = invented_record("t", "baseline", 100, curve=[{"stage": 0, "label": 0.5}])
    (table,) = make_tables([solved, invented_record("t", "trained", 110)])
    axes = drawn(figures.learning_curves(table))
    assert [list(line.get_ydata()) for line in axes.lines] == [[0.25, 0.5, 0.75]]
    assert [text.get_text() for text in axes.figure.legends[0].texts] == ["trained"]
    assert not list(figures.learning_curves(*make_tables([solved])))


def test_the_reliability_diagram_shows_each_bins_mean_probability_and_true_share():
    table = invented_table("one", {"baseline": 100})
    bins = table.rows[0].first.reliability["label"]
    points = drawn(figures.reliability(table, table.schema.label)).lines[1].get_xydata()
    assert points[-1] == pytest.approx((bins.probability[-1] / bins.count[-1], bins.true[-1] / bins.count[-1]))
