"""A learner on words, with no encoder."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import regex
from pydantic import Field
from scipy.special import expit

from bench import Arrays, Document, Head, Learner, MethodSettings, Needs, Run

from .least_squares import Matrix

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"


def _words(text: str) -> list[str]:
    """Words with their vowel signs. A script with no spaces gives its characters, and each pair of them."""
    pieces = regex.split(f"({_UNSPACED}+)", text.lower())
    words = [word for piece in pieces[::2] for word in regex.findall(r"\w\w+", piece)]
    return words + [run[i : i + n] for run in pieces[1::2] for n in (1, 2) for i in range(len(run) - n + 1)]


def _counts(texts: Sequence[str], any_script: bool = True) -> Any:
    """The counts of hashed words, so that a saved model holds none. One of format 1 has scikit-learn's own words."""
    from sklearn.feature_extraction.text import HashingVectorizer

    return HashingVectorizer(analyzer=_words if any_script else "word", alternate_sign=False, norm=None).transform(
        texts
    )


def _features(counts: Any, columns: Matrix, idf: Matrix) -> Any:
    from sklearn.preprocessing import normalize

    kept = counts[:, columns]
    kept.data = (1 + np.log(kept.data)) * idf[kept.indices]
    return normalize(kept)


def _balanced_regression(features: Any, on: Matrix, off: Matrix, c: float) -> list[float]:
    """The weights, with the bias last. A row counts `on` times as a positive, and `off` times as a negative."""
    from sklearn.linear_model import LogisticRegression

    if not (on.any() and off.any()):
        return [*np.zeros(features.shape[1]), 20 if on.any() else -20]
    rows = np.concatenate([np.flatnonzero(on), np.flatnonzero(off)])
    weights = np.concatenate([on[on > 0] / on.sum(), off[off > 0] / off.sum()]) * (on.sum() + off.sum()) / 2
    positive = np.arange(len(rows)) < np.count_nonzero(on)
    model = LogisticRegression(C=c, max_iter=1000).fit(features[rows], positive, sample_weight=weights)
    return [*model.coef_[0], *model.intercept_]


class TfIdf(Learner):
    """Learner: class-balanced logistic regression on TF-IDF weighted words."""

    name = "tfidf"
    needs = Needs(settings=("text",))
    search = {"tfidf_c": (0.1, 0.3, 1.0, 3.0, 10.0, 30.0)}

    class Options(MethodSettings):
        tfidf_c: float = Field(1.0, gt=0, description="The inverse of its L2 penalty, as in scikit-learn.")

    def fit_head(self, run: Run, head: Head, documents: Sequence[Document]) -> Arrays:
        targets = head.targets(documents)
        counts = _counts(list(compress(head.texts(documents), targets.known)))
        columns, frequencies = np.unique(np.append(counts.indices, 0), return_counts=True)
        idf = 1 + np.log((1 + counts.shape[0]) / (1 + frequencies))
        features, counted = _features(counts, columns, idf), targets.weights[targets.known].astype(np.float64)
        weights = [
            _balanced_regression(features, on * counted, (1 - on).clip(0) * asked * counted, self.options.tfidf_c)
            for on, asked in zip(targets.values[targets.known].T, targets.asked[targets.known].T, strict=True)
        ]
        arrays = {"columns": columns, "idf": idf, "weights": np.array(weights)}
        return {"any_script": np.ones(1), **{f"{head.plural}.{name}": array for name, array in arrays.items()}}

    def predict_head(self, head: Head, arrays: Arrays, documents: Sequence[Document], vectors: Matrix | None) -> Matrix:
        columns, idf, weights = (arrays[f"{head.plural}.{name}"] for name in ("columns", "idf", "weights"))
        # With an empty text at the end, there is always one.
        features = _features(_counts([*head.texts(documents), ""], "any_script" in arrays), columns, idf)[:-1]
        chances = np.asarray(expit(features @ weights[:, :-1].T + weights[:, -1]), np.float32)
        return chances / chances.sum(1, keepdims=True) if head.exclusive else chances
