"""What scikit-learn's users hand over: texts or vectors, labels, votes and groups. Rows are matched by position."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np
import pandas as pd
from datasets import ClassLabel, Dataset
from numpy.typing import NDArray
from scipy.sparse import issparse

from bench.data.tables.dialects import caseless
from bench.exceptions import InputError

Class = bool | int | float | str
Rows = list[str] | NDArray[np.float32]
"""Texts, or ready-made vectors [N, width]."""


def _array(given: Any, name: str) -> NDArray[Any]:
    """One item or one row for each text. A table of one column is that column, unless it has numbers."""
    if issparse(given):
        return np.asarray(given.toarray())
    if isinstance(given, str | bytes | Mapping | Set | Dataset) or not isinstance(given, Iterable):
        raise InputError(f"`{name}` must be a list, an array or a table's column, not a {type(given).__name__}.")
    if getattr(given, "ndim", 1) > 1:
        return np.asarray(given)
    return np.array(given.tolist() if hasattr(given, "tolist") else list(given), object)


def read_rows(given: Any) -> Rows:
    array = _array(given, "X")
    if not array.size:
        raise InputError("`X` is empty. Give it at least one text or vector.")
    if array.size == len(array) and (array.ndim == 1 or any(isinstance(one, str) for one in array.flat)):
        for position, text in enumerate(texts := array.ravel().tolist()):
            if pd.isna(text) is True:
                raise InputError(f'`X` has no text at position {position}. Drop such rows, or fill them with "".')
            if not isinstance(text, str):
                raise InputError(
                    f"`X` has a {type(text).__name__} at position {position}, and not a text. Drop that row or, for "
                    "ready-made vectors, give a 2-D array."
                )
        return list(texts)
    try:
        vectors = np.ascontiguousarray(array, np.float32)
    except (TypeError, ValueError):
        raise InputError('`X` has several columns that are not all numbers. Give one, as in frame["text"].') from None
    if vectors.ndim != 2 or not np.isfinite(vectors).all():
        raise InputError("`X` must have one vector in each row, with no missing or infinite number.")
    return vectors


def read_column(given: Any, name: str, length: int) -> list[Any]:
    """The values as Python's own, with None for a gap: NaN, pd.NA, an empty text, or a ClassLabel's −1."""
    if given is None:
        return [None] * length
    array = _array(given, name)
    if len(array) != length:
        raise InputError(f"`{name}` has {len(array):,} rows, and `X` has {length:,}. Give one for each, or None.")
    gaps = ("", -1) if isinstance(getattr(given, "features", None), ClassLabel) else ("",)
    values = [value.item() if isinstance(value, np.generic) else value for value in array.ravel().tolist()]
    if len(values) != length or any(np.ndim(value) for value in values):
        raise InputError(f"`{name}` must have one value in each row. For several codes on a text, use `bench.run`.")
    return [None if pd.isna(value) or value in gaps else value for value in values]


def read_votes(given: Any, length: int) -> dict[str, list[Any]]:
    """Labeller → its votes, from a table or a mapping with a column for each labeller."""
    if given is None:
        return {}
    columns = given.to_dict() if isinstance(given, Dataset) else given
    if not isinstance(columns, Mapping | pd.DataFrame):
        columns = pd.DataFrame(_array(given, "votes"))
    votes = {str(name): read_column(column, f"votes[{name!r}]", length) for name, column in columns.items()}
    if len(votes) < len(list(columns)):
        raise InputError("`votes` has two columns of one name. Give each labeller its own.")
    return votes


def classes_in(labels: Iterable[Any], described: Iterable[Any], votes: Mapping[str, Iterable[Any]]) -> list[Class]:
    """The classes of the gold and the codebook, sorted. With neither, they are those of the votes."""
    gold = set(labels) - {None}
    keys = {key.item() if isinstance(key, np.generic) else key for key in described}
    if gold - keys and keys - gold:
        raise InputError(
            f"`codebook` describes {min(keys - gold, key=str)!r}, which `y` lacks, and not all the classes of `y`. "
            "Spell them alike in both, or describe every class."
            + " Where scikit-learn has numbered `y`, as `cross_val_predict` does, number the classes from 0 in both."
            * (0 in gold)
        )
    # Snorkel's −1 is an abstention, and must not become a class.
    classes = gold | keys or {vote for column in votes.values() for vote in column} - {None, -1}
    whole = (isinstance(one, int) or (isinstance(one, float) and one.is_integer()) for one in classes)
    if not (all(isinstance(one, str) for one in classes) or all(whole)):
        kinds = " and ".join(sorted({type(one).__name__ for one in classes}))
        raise InputError(f"The classes must be all texts or all whole numbers. These are of the type {kinds}.")
    names = [caseless(str(one)) for one in classes]
    if unclear := [one for one in classes if not (name := caseless(str(one))) or names.count(name) > 1]:
        raise InputError(
            f"The class {min(unclear)!r} is blank, or differs from another only in case or spaces. Spell each class "
            "one way, and write None for no label."
        )
    if len(classes) < 2:
        raise InputError("A classifier needs at least two classes. Label more rows in `y`, or give a `codebook`.")
    for name, column in votes.items():
        for position in (i for i, vote in enumerate(column) if vote is not None and vote not in classes):
            raise InputError(
                f"`votes[{name!r}]` has a vote at position {position} that is no class of `y` or `codebook`. Write "
                "None where a labeller abstains, or add that class to `codebook`."
            )
    return sorted(classes)
