import base64
import csv
import io
import json
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from invented import CODED, SEEDS, invented_record, write_records
from markdown_it import MarkdownIt
from scipy import stats

import bench
from bench import InputError, Schema
from bench.reporting.comparison import labels_to_reach
from bench.reporting.overall import result_of
from support import write


def records(folder, task, method):
    return [json.loads(path.read_text()) for path in sorted(Path(folder, task).glob(f"{method}-seed*.json"))]


def rows(folder, task):
    return {row["method"]: row for row in bench.report(task, results=folder)["summary"]}


def test_the_score_is_the_mean_on_a_fixed_split_and_pooled_where_folds_rotate(recorded):
    fixed = [run["metrics"]["macro_f1"] for run in records(recorded, "posts", "baseline")]
    row = rows(recorded, "posts")["baseline"]
    assert (row["score"], row["sd"]) == pytest.approx((np.mean(fixed), np.std(fixed, ddof=1)))
    runs = records(recorded, "chats", "rules")
    (_, alarms), (misses, hits) = np.sum([r["confusion"][code] for r in runs for code in r["schema"]["codes"]], 0)
    assert rows(recorded, "chats")["rules"]["score"] == pytest.approx(2 * hits / (2 * hits + alarms + misses))


def test_controls_and_untrained_heads_stand_outside_the_ranking(recorded):
    labels, codes = rows(recorded, "posts"), rows(recorded, "chats")
    assert list(labels)[-1] == "placebo"
    assert (list(codes)[-1], codes["document_only"]["difference"]) == ("document_only", None)
    assert re.search(
        r"\| baseline epochs=3 \|.*†",
        str(bench.report("chats", results=recorded, format="markdown")),
    )


def test_compare_agrees_with_the_table_and_scipy(recorded, cli):
    found = cli("compare", "tfidf", "baseline", "--task=posts", f"--results={recorded}", "--json").json
    table = rows(recorded, "posts")
    assert found["difference"] == pytest.approx(table["tfidf"]["score"] - table["baseline"]["score"])
    assert (found["low"], found["high"]) == (table["tfidf"]["difference_low"], table["tfidf"]["difference_high"])
    assert table["tfidf"]["p_holm"] == pytest.approx(2 * found["p_value"])  # with the control, apart from the method
    alone = bench.compare("pseudo_labels", "baseline", "posts", results=recorded)
    assert table["pseudo_labels"]["p_holm"] == pytest.approx(alone["p_value"])
    scores = ([r["metrics"]["macro_f1"] for r in records(recorded, "posts", m)] for m in ("tfidf", "baseline"))
    assert found["seed_test_p_value"] == pytest.approx(stats.ttest_rel(*scores).pvalue)
    assert found["verdict"].startswith("tfidf epochs=3 is significantly better than baseline")


def test_a_tie_and_a_single_seed_get_honest_verdicts(recorded):
    assert "is not significantly different" in bench.compare("rules", "rules", "chats", results=recorded)["verdict"]
    assert "no difference can" in bench.compare("tfidf", "baseline", "posts", results=recorded, seeds=0)["verdict"]
    assert {row["p_holm"] for row in bench.report("posts", results=recorded, seeds=0)["summary"]} == {None}
    with pytest.raises(InputError, match="Did you mean 'rules'"):
        bench.compare("rule", "baseline", "chats", results=recorded)


def edit(path, **changes):
    write(path, json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    "change", [{"sample": False}, {"fingerprint": "other"}, {"task_version": 2}, {"profile": "paper"}]
)
def test_records_made_under_other_conditions_are_never_compared(recorded, change):
    shutil.copytree(recorded / "chats", "results/chats")
    for path in Path("results/chats").glob("rules-*.json"):
        edit(path, **change)
    assert rows("results", "chats")["rules"]["difference"] is None


def test_seeds_of_an_older_version_of_a_method_are_left_out_with_a_warning(recorded, capsys):
    shutil.copytree(recorded / "chats", "results/chats")
    edit(next(Path("results/chats").glob("rules-seed2*.json")), method_source="edited", finished="2999")
    assert rows("results", "chats")["rules"]["seeds"] == [2]
    assert "seeds 0, 1, 3, 4" in capsys.readouterr().err


@pytest.mark.parametrize(("score", "labels"), [(0.1, 10), (0.3, 200**0.5), (0.45, 3200**0.5), (0.6, None)])
def test_worth_is_read_off_a_curve_that_never_falls_and_rises_with_the_logarithm(score, labels):
    assert labels_to_reach(score, [(10, 0.2), (20, 0.4), (40, 0.3), (80, 0.5)]) == pytest.approx(labels)


def test_a_report_says_what_each_method_is_worth_over_budgets():
    budgets = [("25%", 20, 100), ("50%", 40, 120), (None, 80, 160)]
    found = []
    for labels, gold_documents, right in budgets:
        fields = {"labels": labels, "gold_documents": gold_documents, "study": "budget" if labels else "main"}
        for method, gain in (("baseline", 0), ("helpful", 20), ("idle", 1)):
            found += [invented_record("one", method, right + gain, seed=seed, **fields) for seed in SEEDS]
    write_records("results/local", found)
    report = bench.report()
    assert [row["gold_documents"] for row in report["budgets"] if row["method"] == "baseline"] == [20, 40, 80]
    assert {row["worth_in_words"] for row in report["budgets"] if row["method"] == "idle"} == {"no significant gain"}
    assert [row["worth"] for row in report["budgets"] if row["method"] == "helpful"][:2] == pytest.approx(
        [20, 40 * 2**0.5 - 40]
    )
    assert re.search(r"helpful +20 +0.600 .* \+0.100\* .* 20 \(", str(report))
    assert "Scores over label budgets" in report._repr_html_()


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text, self.images, self.links, self.ids = set(), [], [], [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        for name, found in (("src", self.images), ("href", self.links), ("id", self.ids)):
            found += [value for key, value in attributes if key == name]

    def handle_data(self, data):
        self.text.append(data)


NAMES = ["<script>alert(1)</script>", "=1+1|[a](b)*c*", r"\input{x}$_%&[/bold]$"]


def test_names_from_a_users_files_stay_text_in_every_format():
    changes = [{"overridden": {"prefix": name}} for name in NAMES]
    runs = [invented_record("own", "baseline", 20, size=30, schema=Schema(tuple(NAMES)), **own) for own in changes]
    write_records("results/local", runs)
    shown = {kind: str(bench.report(format=kind)) for kind in ("terminal", "markdown", "html", "latex", "csv", "json")}
    assert all(name in shown["terminal"] for name in NAMES)
    for page in (Page(shown["html"]), Page(MarkdownIt().enable("table").render(shown["markdown"]))):
        assert set(NAMES) <= set(page.text)
        assert "script" not in page.tags
        assert page.links == [f"#{name}" for name in page.ids]
    drawings = [
        base64.b64decode(image.removeprefix("data:image/svg+xml;base64,")) for image in Page(shown["html"]).images
    ]
    drawn = {text for svg in drawings for text in ElementTree.fromstring(svg).itertext()}
    assert {f"baseline prefix={name}" for name in NAMES} <= drawn
    assert r"\textbackslash{}input\{x\}\$\_\%\&{[}/bold{]}\$" in shown["latex"].replace(r"\allowbreak{}", "")
    assert not any(cell.startswith("=") for row in csv.reader(io.StringIO(shown["csv"])) for cell in row)
    assert f"f1/{NAMES[0]}" in json.loads(shown["json"])["summary"][0]["metrics"]


def test_the_suffix_of_out_chooses_the_format(recorded, cli):
    assert cli("report", f"--results={recorded}", "--out=report.tex").status == 0
    assert r"\toprule" in Path("report.tex").read_text()
    assert cli("report", f"--results={recorded}", "--out=report.docx").status == 2
    assert "add --out figure.png" in cli("report", f"--results={recorded}", "--format=png").err


def test_an_html_page_has_the_answer_then_contents_and_folds_the_details_away(recorded, monkeypatch):
    monkeypatch.setattr("bench.display.formats.drawn", lambda figure: b"")  # other tests draw each kind
    report = bench.report(results=recorded, format="html")
    page, unfolded = Page(str(report)), re.sub(r"<details>.*?</details>", "", str(report), flags=re.DOTALL)
    assert str(report).index("The best model is") < str(report).index("<nav") < str(report).index("<table")
    assert len(page.links) == 3  # the two tasks, and both together
    assert (unfolded.count("<table"), unfolded.count("<figure")) == (3, 3)
    assert str(report).count("<figcaption>Reliability diagram") == 3  # one for each head


def test_a_page_draws_its_unfolded_figures_first_and_says_which_it_leaves_out(recorded, monkeypatch):
    monkeypatch.setattr("bench.display.formats.drawn", lambda figure: b"")
    monkeypatch.setattr("bench.display.formats._MOST_FIGURES", 3)
    page = str(bench.report(results=recorded, format="html"))
    assert (page.count("<figcaption>Differences"), page.count("<figure"), page.count("only 3 figures")) == (3, 3, 5)


def test_a_report_opens_with_a_plain_answer(recorded):
    report = bench.report("posts", results=recorded)
    assert str(report).startswith(report["answer"][0])
    parts = "The best model is tfidf", "No method is significantly better", "smallest gain that this data could detect"
    assert all(part in report["answer"][0] for part in parts)


def test_the_answer_names_the_best_that_reads_test_votes():
    votes = {"kind": "reference", "reads_test_votes": True, "encoder": {"name": "invented", "revision": None}}
    write_records(
        "results/local", [invented_record("t", "baseline", 100), invented_record("t", "vote+alone", 150, **votes)]
    )
    assert "that reads the test documents' votes is vote+alone, with 0.750" in bench.report()["answer"][0]


def test_a_run_prints_its_verdict_one_table_and_every_warning_and_the_rest_only_if_verbose():
    methods = ("baseline", 30), ("rules", 50)
    runs = [
        invented_record("chats", method, right + seed, seed=seed, schema=CODED, size=60, warnings=["Mind the gap."])
        for method, right in methods
        for seed in SEEDS
    ]
    short, long = (result_of(runs, [], verbose) for verbose in (False, True))
    assert short == long
    assert str(short).startswith(short["answer"][0])
    assert (str(short).count("─\n"), str(short).count("Warning: Mind the gap.")) == (1, 1)
    assert len(str(short).splitlines()) < 25
    assert "baseline: by code" in str(long)


def test_real_runs_record_the_kinds_heads_and_budgets_that_invented_records_assume(quick):
    runs = bench.run("baseline,document_only", "annomi", seeds=0, **quick)["runs"]
    assert [(run["trained"], run["fold"]) for run in runs] == [(["codes"], 0), (["label"], 0)]
    runs = bench.run("baseline,pl_depression,pl_placebo,tfidf", "clpsych_a", seeds=0, **quick)["runs"]
    assert [run["kind"] for run in runs] == ["baseline", "method", "control", "reference"]
    grid = {"labels": ["25%", "50%", "100%"]}
    bench.sweep("baseline", "clpsych_a", seeds=0, grid=grid, jobs=0, results="budgets", **quick)
    assert [row["gold_documents"] for row in bench.report(results="budgets")["budgets"]] == [20, 40, 80]


def test_records_of_two_protocols_never_share_a_table_or_a_difference():
    runs = (("baseline", 2), ("baseline", 3), ("relabel", 3), ("vote", 2))
    write_records(
        "results/local", [invented_record("posts", m, 100, protocol=p, seed=s) for m, p in runs for s in (0, 1)]
    )
    result = bench.report()
    assert [answer.partition(".")[0] for answer in result["answer"]] == [f"posts, light, protocol {p}" for p in (2, 3)]
    with pytest.raises(bench.InputError, match="under the same conditions"):
        bench.compare("relabel", "vote", "posts")


def test_on_a_tiny_test_set_a_difference_and_its_interval_stay_within_what_is_possible():
    rights = {"baseline": (0, 2), "a": (3, 1)}
    runs = [invented_record("t", m, rights[m][seed], seed=seed, size=3) for m in rights for seed in (0, 1)]
    write_records("results/local", runs)
    for pair in (("a", "baseline"), ("baseline", "a")):
        compared = bench.compare(*pair, "t")
        assert (compared["low"], compared["high"], compared["detectable"]) == (-1, 1, None)
    assert (rows("results/local", "t")["a"]["difference_low"], rows("results/local", "t")["a"]["high"]) == (-1, 1)
