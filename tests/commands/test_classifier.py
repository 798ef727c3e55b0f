import gc
import pickle
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from datasets import ClassLabel, Dataset
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import bench
from bench import Classifier, InputError
from bench.training import held_out
from support import read_csv, write_csv

CUES = {"low": "I walked to the market", "high": "nothing seems to matter"}
LABELS = ["low", "high"] * 12
TEXTS = [f"{CUES[label]} {number}" for number, label in enumerate(LABELS)]
NEW = [f"{cue} today" for cue in CUES.values()]
HALF = LABELS[:12] + [None] * 12
VECTORS = np.random.default_rng(0).normal(size=(24, 5)) + 3 * (np.array(LABELS) == "high")[:, None]
QUICK = {"calibration_folds": 0}


@pytest.fixture(scope="module")
def make(encoder):
    def classifier(method=None, settings=QUICK, **more):
        return Classifier(method, encoder=encoder, settings=settings, **more)

    return classifier


@pytest.fixture(scope="module")
def fitted(make):
    """It has uneven classes that are numbers, a prefix, and calibration."""
    return make(settings={"prefix": "soup:"}).fit(TEXTS + TEXTS[::2], [10, 2] * 12 + [10] * 12)


def test_it_predicts_the_likeliest_class_in_the_labels_own_type(fitted):
    assert (fitted.classes_.tolist(), fitted.predict(NEW).tolist()) == ([2, 10], [10, 2])
    blends = [" ".join([CUES["low"]] * i + [CUES["high"]] * (12 - i)) for i in range(13)]
    probabilities = fitted.predict_proba(blends)
    np.testing.assert_allclose(probabilities.sum(1), 1)
    assert (fitted.classes_[probabilities.argmax(1)] == fitted.predict(blends)).all()
    assert fitted.score(NEW * 2, [10, 10, None, 2]) == pytest.approx(2 / 3)


def test_a_saved_classifier_predicts_alike_when_loaded_and_through_the_command(fitted, cli):
    fitted.save("model")
    expected, loaded = fitted.predict_proba(NEW), Classifier.load("model")
    write_csv("new.csv", [["text"], *([text] for text in NEW)])
    assert cli("predict", "model", "new.csv", "--out", "out.csv").status == 0
    rows = read_csv("out.csv")
    assert [row["label"] for row in rows] == ["10", "2"]
    np.testing.assert_allclose(
        [[float(row["p(label.2)"]), float(row["p(label.10)"])] for row in rows], expected, atol=1e-4
    )
    assert bench.predict("model", pd.DataFrame({"text": NEW})).to_frame()["label"].tolist() == ["10", "2"]
    shutil.rmtree("model")
    np.testing.assert_allclose(loaded.predict_proba(NEW), expected, atol=1e-6)
    assert (loaded.predict(NEW).tolist(), loaded.settings["prefix"]) == ([10, 2], "soup:")


def test_saving_keeps_a_model_of_other_classes(fitted, make):
    fitted.save("model")
    other = make().fit(TEXTS, LABELS)
    with pytest.raises(InputError, match="labels or codes that this task does not have"):
        other.save("model")
    other.save("model", overwrite=True)
    assert [Classifier.load(folder).classes_.tolist() for folder in sorted(Path().glob("model*"))] == [
        ["high", "low"],
        [2, 10],
    ]


def test_a_model_whose_encoder_was_replaced_is_not_saved_with_the_wrong_one(fitted, deep):
    fitted.save("model")
    loaded = Classifier.load("model")
    Classifier(encoder=deep, settings=QUICK).fit(TEXTS + TEXTS[::2], [10, 2] * 12 + [10] * 12).save("model")
    with pytest.raises(InputError, match="has changed"):
        loaded.save("copy")


def test_it_opens_one_seed_of_a_run(quick):
    bench.run("linear", "sad", seeds="0,1", save="models", **quick)
    with pytest.raises(InputError, match="Name one seed's"):
        Classifier.load("models/linear")
    expected = bench.predict("models/linear/seed-1", pd.DataFrame({"text": NEW})).to_frame()
    loaded = Classifier.load("models/linear/seed-1")
    np.testing.assert_allclose(
        loaded.predict_proba(NEW), expected[[f"p(label.{c})" for c in loaded.classes_]], atol=1e-4
    )


def test_clone_pipeline_and_cross_validation_work(make):
    model = make(codebook=CUES)
    assert clone(model).get_params() == model.get_params()
    pipeline = make_pipeline(FunctionTransformer(lambda frame: frame["post"]), model)
    assert cross_val_score(pipeline, pd.DataFrame({"post": TEXTS}), LABELS, cv=3).tolist() == [1, 1, 1]
    search = GridSearchCV(model, {"method": ["majority", "relabel"]}, cv=KFold(2, shuffle=True, random_state=0))
    assert search.fit(TEXTS, HALF, votes=pd.DataFrame({"llm": LABELS})).best_params_ == {"method": "relabel"}
    with pytest.raises(NotFittedError):
        clone(search.best_estimator_).predict(NEW)


DATASET = Dataset.from_dict({"text": TEXTS, "label": [1, 0] * 6 + [-1] * 12})
BACKWARDS = range(100, 76, -1)


@pytest.mark.parametrize(
    ("texts", "labels", "classes"),
    [
        (pd.Series(TEXTS, BACKWARDS), pd.Series(HALF, BACKWARDS), ["high", "low"]),
        (pd.DataFrame({"post": TEXTS}), pd.Series(HALF, dtype="category"), ["high", "low"]),
        (np.array(TEXTS), pd.Series([1, 0] * 6 + [pd.NA] * 12, dtype="Int64"), [0, 1]),
        (tuple(TEXTS), np.array([1, -1] * 6 + [np.nan] * 12), [-1.0, 1.0]),
        (TEXTS, [np.True_, False] * 6 + [None] * 12, [False, True]),
        (DATASET["text"], DATASET.cast_column("label", ClassLabel(names=["high", "low"]))["label"], [0, 1]),
    ],
    ids=["series", "frame", "nullable", "floats", "booleans", "dataset"],
)
def test_each_kind_of_column_gives_the_model_of_the_labelled_rows(make, texts, labels, classes):
    model = pickle.loads(pickle.dumps(make().fit(texts, labels)))
    assert repr(model.classes_.tolist()) == repr(classes)
    expected = make().fit(TEXTS[:12], LABELS[:12]).predict_proba(NEW)
    np.testing.assert_allclose(model.predict_proba(NEW), expected, atol=1e-5)


def test_votes_teach_where_there_is_no_gold(make):
    votes = {"llm": [int(label == "low") for label in LABELS], "rule": [1, None] * 12}
    assert make().fit(TEXTS, votes=votes).predict(NEW).tolist() == [1, 0]
    described = make(codebook={1: CUES["low"], 0: CUES["high"]})
    assert described.fit(TEXTS, [None] * 24, votes=votes).predict(NEW).tolist() == [1, 0]


def test_a_column_with_gaps_gets_a_prediction_in_each_row(fitted):
    fitted.save("model")
    frame = pd.DataFrame({"text": [NEW[0], None, " ", NEW[1]]}, index=[7, 3, 3, 0])
    result = bench.predict("model", frame)
    expected = fitted.predict_proba(frame["text"].fillna(""))[:, 0]
    np.testing.assert_allclose(result.to_frame()["p(label.2)"], expected, atol=1e-5)
    assert "2 documents with no text" in result["warnings"][0]


def test_vectors_in_reordered_columns_are_refused():
    frame = pd.DataFrame(VECTORS, columns=list("abcde"))
    model = Classifier(settings=QUICK).fit(frame, LABELS)
    assert model.predict(frame).tolist() == model.predict(VECTORS).tolist()
    with pytest.raises(InputError, match="in the same order"):
        model.predict(frame[list("edcba")])


def test_saving_keeps_a_model_of_other_labels_with_the_same_names():
    Classifier(settings=QUICK).fit(VECTORS, LABELS).save("model")
    Classifier(settings=QUICK, seed=None).fit(VECTORS, LABELS).save("model")
    with pytest.raises(InputError, match="another column of gold"):
        Classifier(settings=QUICK).fit(VECTORS, LABELS[::-1]).save("model")


def test_a_codebook_needs_no_label_and_may_add_a_class_that_has_none(make):
    model = make("codebook", codebook={1: CUES["low"], 0: CUES["high"]}).fit(TEXTS)
    assert model.predict(NEW).tolist() == [1, 0]
    model.set_params(codebook={0: CUES["low"], 1: CUES["high"]}).fit(TEXTS, [None] * 24)
    assert model.predict(NEW).tolist() == [0, 1]
    model.set_params(codebook={**CUES, "other": "the bus was late"}).fit(TEXTS, HALF)
    assert model.classes_.tolist() == ["high", "low", "other"]


@pytest.mark.parametrize(
    ("codebook", "votes", "method"),
    [(None, None, "baseline"), (CUES, None, "codebook"), (CUES, {"llm": LABELS}, "relabel+codebook")],
)
def test_the_default_method_uses_all_that_it_is_given(make, codebook, votes, method):
    make(codebook=codebook).fit(TEXTS, HALF, votes=votes).save("model")
    assert Classifier.load("model").method == method


def test_calibration_holds_out_whole_groups(make, monkeypatch):
    folds, into_folds = [], held_out.into_folds
    monkeypatch.setattr(held_out, "into_folds", lambda *given: folds.extend(made := into_folds(*given)) or made)
    make(settings={}).fit(TEXTS, LABELS, groups=np.arange(24) // 8)
    assert (
        sorted(sorted(int(document.id) for document in fold) for fold in folds) == np.arange(24).reshape(3, 8).tolist()
    )


@pytest.mark.parametrize("method", ["baseline", "linear", "relabel"])
def test_ready_made_vectors_need_no_encoder(method):
    model = Classifier(method).fit(VECTORS, HALF, votes={"llm": LABELS})
    model.save("model")
    new = [[0.0] * 5, [3.0] * 5]
    assert model.predict(new).tolist() == ["low", "high"]
    np.testing.assert_allclose(Classifier.load("model").predict_proba(pd.DataFrame(new)), model.predict_proba(new))
    with pytest.raises(InputError, match=r"has vectors of 4 numbers, but .* vectors of 5"):
        model.predict(VECTORS[:, :4])
    with pytest.raises(InputError, match="ready-made vectors has no encoder"):
        bench.predict("model", pd.DataFrame({"text": NEW}))


def test_it_follows_a_vectoriser_in_a_pipeline():
    assert make_pipeline(TfidfVectorizer(), Classifier()).fit(TEXTS, LABELS).predict(NEW).tolist() == ["low", "high"]


@pytest.mark.parametrize(
    ("method", "profile"), [("relabel+codebook", "light"), ("tfidf", "light"), ("setfit", "finetune")]
)
def test_no_text_reaches_the_disk_and_nothing_is_left_behind(make, method, profile, tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "cache"))
    texts, groups = [f"{text} quokkaword" for text in TEXTS], [f"quokkaname{i // 2}" for i in range(24)]
    codebook = {label: f"{cue} quokkabook" for label, cue in CUES.items()}
    model = make(method, QUICK | {"epochs": 2, "min_epoch_steps": 2}, profile=profile, codebook=codebook)
    model.fit(texts, HALF, votes={"quokkarater": LABELS}, groups=groups)
    expected = model.predict_proba(texts)
    model.save("model")
    Path("pickle").write_bytes(pickle.dumps(model.set_params(codebook=None)))
    files = list(filter(Path.is_file, tmp_path.rglob("*")))
    assert Path("model/seed-0/weights.safetensors").resolve() in files
    for encoding in ("utf-8", "utf-16-le", "utf-32-le"):
        assert [file for file in files if "quokka".encode(encoding) in file.read_bytes()] == []
    del model
    gc.collect()
    assert list(temporary.glob("bench-*")) == []
    assert {path.name for path in tmp_path.iterdir()} == {"cache", "model", "pickle", "temporary"}
    np.testing.assert_allclose(pickle.loads(Path("pickle").read_bytes()).predict_proba(texts), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("parameters", "given", "message"),
    [
        ({}, {"X": "one text"}, "`X` must be a list"),
        ({}, {"X": DATASET}, "`X` must be .* not a Dataset"),
        ({}, {"X": []}, "`X` is empty"),
        ({}, {"X": [*TEXTS[1:], None]}, "`X` has no text at position 23"),
        ({}, {"X": pd.DataFrame({"text": [np.nan, *TEXTS[1:]]})}, "`X` has no text at position 0"),
        ({}, {"X": [*TEXTS[1:], 1.5]}, "`X` has a float at position 23"),
        ({}, {"y": ["Low ", *LABELS[1:]]}, "The class 'Low ' .* case or spaces"),
        ({"codebook": CUES}, {"y": [0, 1] * 12}, "number the classes from 0"),
        ({}, {"X": DATASET.to_pandas()}, "`X` has several columns"),
        ({}, {"X": VECTORS * np.nan}, "no missing or infinite"),
        ({}, {"y": LABELS[1:]}, "`y` has 23 rows, and `X` has 24"),
        ({}, {"y": [["low", "high"]] * 24}, "`y` must have one value in each row"),
        ({}, {"y": ["low", 1] * 12}, "int and str"),
        ({}, {"y": VECTORS[:, 0]}, "whole numbers"),
        ({}, {"y": ["low"] * 24}, "at least two classes"),
        ({}, {"groups": [1]}, "`groups` has 1 rows"),
        ({}, {"y": None, "votes": np.array([[0, 1], [1, -1]] * 12)}, r"`votes\['1']` has a vote at position 1"),
        ({"codebook": {"low": "a", "hihg": "b"}}, {}, "`codebook` describes 'hihg'"),
        ({"codebook": ["low", "high"]}, {}, "`codebook` must be a dict"),
        ({"settings": {"epoch": 1}}, {}, "Did you mean 'epochs'"),
        ({"method": "relabel"}, {}, "relabel cannot be fitted: .* `votes`"),
        ({"method": "vote+alone"}, {"votes": {"llm": LABELS}}, "Use it in `bench.run`"),
        ({"method": "tfidf"}, {"X": VECTORS}, "tfidf reads no vectors"),
        ({"profile": "finetune"}, {"X": VECTORS}, "needs texts, not ready-made vectors"),
    ],
)
def test_wrong_input_is_named(make, parameters, given, message):
    with pytest.raises(InputError, match=message):
        make(**parameters).fit(**{"X": TEXTS, "y": LABELS, **given})
