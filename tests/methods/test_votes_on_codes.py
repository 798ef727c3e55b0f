"""The methods that learn from votes, on a task with codes."""

import random
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import bench
from bench.methods.relabel import held_out_residuals, logistic_process, matching_threshold
from bench.model.tiny import write_tiny_encoder
from bench.runs.trial import fit, forget
from support import OPEN_DATA, ROUGH, fitted, needs_open_data, plan_of, read_csv, write, write_csv

CODES = {code: [f"{code}{i}" for i in range(20)] for code in "ab"}
FILLER = [f"w{i}" for i in range(8)]


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    return write_tiny_encoder(tmp_path_factory.mktemp("wide"), [*FILLER, *CODES["a"], *CODES["b"]], width=64)


def planted():
    """Each code has 20 words of its own: too many for four coded chats. Two labellers are 85% right on each code."""
    draw, rows = random.Random(0), []
    for turn in range(1000):
        on = [code for code in CODES if draw.random() < 0.3]
        votes = ([code for code in CODES if (code in on) == (draw.random() < 0.85)] for _ in range(2))
        text = " ".join([*(draw.choice(CODES[code]) for code in on), *draw.sample(FILLER, 3 - len(on))])
        rows.append([turn // 10, text, *(";".join(own) or "none" for own in (on, *votes))])
    write_csv("t.csv", [["document", "text", "codes", "x", "y"], *rows])
    labellers = '[labellers]\nx = { column = "x" }\ny = { column = "y" }'
    return write("task.toml", f'name = "own"\nfile = "t.csv"\ncodes = ["a", "b"]\n{labellers}')


def test_every_method_finds_what_only_the_votes_know_and_the_placebo_does_not(wide):
    helped = ["vote", "dawid_skene", "metal", "then_gold", "mixed", "confident", "relabel", "relabel+linear"]
    options = {"seeds": 0, "gold": 4, "encoder": wide, "settings": {**ROUGH, "solver_tolerance": 1e-3}}
    result = bench.run(["baseline", "vote_placebo", "alone", "relabel+alone", *helped], planted(), **options)
    found = {row["method"].removeprefix("vote+"): row["score"] for row in result["summary"]}
    assert min(found[name] for name in helped) > found["baseline"] + 0.1
    assert found["vote_placebo"] < found["baseline"]
    assert found["relabel+alone"] > found["alone"] + 0.03


def test_each_labeller_gets_a_row_apart_and_the_verdict_names_the_best_of_each_kind():
    result = bench.run("tfidf,each_labeller,alone", planted(), seeds="0,1", gold=4)
    assert {str(row["overridden"].get("labellers")) for row in result["summary"]} == {"None", "x", "y"}
    (answer,) = result["answer"]
    assert "tfidf has a micro_f1 of" in answer
    assert "that reads the test documents' votes is vote+alone" in answer
    assert "alone beats every model that reads only text" in answer
    apart = [line.split()[0] for line in str(result).splitlines() if "reference" in line or "reads test votes" in line]
    assert apart[:2] == ["tfidf", "vote+alone"]
    assert "has a higher micro_f1 than every model that reads only text" in bench.report(method="tfidf")["answer"][0]
    with pytest.raises(bench.InputError, match="would share a folder"):
        bench.run("each_labeller", "task.toml", seeds=0, save="models")


@pytest.mark.parametrize(
    ("method", "losses"),
    [
        ("relabel+multitask", {"codes", "label"}),
        ("rules+vote", {"codes", "label", "rules/codes"}),
        ("metal+then_gold+rules", {"codes", "label", "rules/codes"}),
        ("mixed+noisy_or+constrained", {"codes", "label", "noisy_or"}),
        ("confident+multitask", {"codes", "label"}),
        ("then_gold+mvl_word_mask", {"codes", "mvl_word_mask/codes"}),
    ],
)
def test_votes_compose_with_the_papers_methods_to_the_last_stage(encoder, method, losses):
    found, _ = fitted(method, "annomi", sample=True, encoder=encoder, gold=4, settings=ROUGH)
    assert losses <= found.history.curve[-1].keys()
    assert any(segment.target for document in found.documents for segment in document.segments)


def test_cosine_is_refused_with_the_reason(quick):
    with pytest.raises(bench.InputError, match="need one class for each unit"):
        bench.run("cosine", "deli", **quick)


@pytest.mark.parametrize("method", ["vote", "then_gold", "confident", "relabel", "relabel+tfidf"])
def test_hidden_gold_and_test_votes_change_no_prediction(encoder, monkeypatch, method):
    def changed(documents, **fields):
        return tuple(replace(d, segments=tuple(replace(s, **fields) for s in d.segments)) for d in documents)

    plan = plan_of(method, "deli", sample=True, encoder=encoder, settings=ROUGH)
    split, wrong, found = plan.split(plan.prepared), frozenset(["disagree"]), []
    test, hidden = changed(split.test, codes=wrong, votes={"gpt": wrong}), changed(split.hidden, codes=wrong)
    assert not any(document.coded for document in split.uncoded)
    for own in (split, replace(split, test=test, hidden=hidden)):
        monkeypatch.setattr(type(plan), "split", lambda *_, own=own: own)
        model = fit(plan)[0]
        forget(plan)
        found.append(np.concatenate([item.codes for item in model.predict(own.test)]))
    assert np.array_equal(*found)


def test_the_teachers_held_out_residuals_are_those_of_leaving_each_conversation_out():
    draw, owners = np.random.default_rng(0), np.repeat(np.arange(4), [3, 5, 1, 6])
    features, gold = draw.normal(size=(15, 4)), draw.normal(size=(15, 2))
    kernel = features @ features.T + 0.5 * np.eye(15)
    found = held_out_residuals(np.linalg.inv(kernel), np.linalg.solve(kernel, gold), owners)
    for out in (owners == owner for owner in range(4)):
        predicted = kernel[out][:, ~out] @ np.linalg.solve(kernel[~out][:, ~out], gold[~out])
        np.testing.assert_allclose(found[out], gold[out] - predicted, atol=1e-9)


def test_the_teachers_threshold_gives_as_many_codes_as_the_gold_has():
    scores, gold = np.array([[0.9, 0.0], [0.7, 0.1], [0.3, 0.6]]), np.array([[1, 0], [1, 0], [0, 1]])
    assert matching_threshold(scores, gold) == pytest.approx(0.45)


@pytest.mark.parametrize("task", ["posts", "chats"])
def test_relabels_teacher_is_saved_and_reads_a_cohorts_text_and_votes(wide, task):
    own = planted()
    if task == "posts":
        rows = [
            [i, row["text"], *("a" in row[key] for key in ("codes", "x", "y"))]
            for i, row in enumerate(read_csv("t.csv"))
        ]
        write_csv("t.csv", [["document", "text", "label", "x", "y"], *rows])
        write(own, own.read_text().replace('codes = ["a", "b"]', 'labels = ["False", "True"]'))
    bench.run("relabel+alone", own, seeds=0, gold=20, encoder=wide, save="models", predictions="tested")
    column = "p(a)" if task == "chats" else "p(label.True)"

    def chances(rows):
        return {(row["document"], str(row.get("segment"))): float(row[column]) for row in rows}

    expected = chances(read_csv("tested/own/relabel+alone/seed-0.csv"))
    found = chances(bench.predict("models/relabel+alone", "t.csv")["predictions"])
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-4)
    write_csv(
        "no_y.csv",
        [["document", "text", "x", "y"], *([r["document"], r["text"], r["x"], ""] for r in read_csv("t.csv"))],
    )
    assert chances(bench.predict("models/relabel+alone", "no_y.csv")["predictions"]) != pytest.approx(found, abs=0.05)


@needs_open_data
def test_deli_has_its_published_counts():
    found = bench.check_data("deli", data=OPEN_DATA)
    assert (found["documents"], found["segments"], found["segments_with_no_code"]) == (183, 5000, 1107)
    assert list(found["codes"].values()) == [628, 3265, 1237, 1613, 254, 752, 37]
    assert [round(own["f1"], 3) for own in found["labellers"].values()] == [0.699, 0.755, 0.794]
    assert {broken["segments"] for broken in found["gold_violations"].values()} == {0}


def test_the_teachers_logistic_process_is_a_penalised_logistic_regression():
    draw = np.random.default_rng(0)
    features = draw.normal(size=(80, 5)) / 8
    gold = (draw.random((80, 1)) < expit(8 * features[:, :1])).astype(float)
    solved, _ = logistic_process(features @ features.T, np.zeros((80, 1)), gold, np.arange(80) // 10)
    oracle = LogisticRegression(fit_intercept=False, tol=1e-8).fit(8 * features, gold[:, 0])
    np.testing.assert_allclose(features.T @ solved, oracle.coef_.T, atol=1e-3)
