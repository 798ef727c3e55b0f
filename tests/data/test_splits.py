from collections import Counter
from dataclasses import replace

import pytest

from bench import Document, InputError, Schema, Segment
from bench.data.budgets import cut_to_gold, cut_to_labels, parse_budget
from bench.data.splits import TRAINS_ONLY, assign_folds, make_split, with_copies_grouped

DOCUMENTS = [
    Document(f"d{i}", (Segment("", codes=frozenset()),), "high" if i % 4 == 0 else "low", group=f"g{min(i, 90) // 2}")
    for i in range(100)
]
SCHEMA = Schema(("low", "high"), ("code",))
FOLDS = assign_folds(DOCUMENTS)


def split(seed, hides_codes=False):
    return make_split(DOCUMENTS, FOLDS, seed, SCHEMA, hides_codes)


def ids(documents):
    return {document.id for document in documents}


def test_folds_keep_groups_whole_and_labels_even():
    assert len({(document.group, fold) for document, fold in zip(DOCUMENTS, FOLDS, strict=True)}) == 46
    high = Counter(fold for document, fold in zip(DOCUMENTS, FOLDS, strict=True) if document.label == "high")
    assert max(high.values()) - min(high.values()) <= 1


def test_folds_do_not_depend_on_the_order_of_the_file():
    assert assign_folds(DOCUMENTS[::-1]) == FOLDS[::-1]


def test_copies_with_no_group_join_one_whatever_the_order_and_empty_texts_do_not():
    texts = ["so tired", "So tired!", "😢", "😢", "🙂", "", "", "ok", "ok", "ok"]
    groups = [None] * 7 + ["ann", "bo", None]
    documents = [Document(f"d{i}", (Segment(text),), group=groups[i]) for i, text in enumerate(texts)]
    joined = with_copies_grouped(documents)
    assert [d.group for d in joined] == ["d0", "d0", "d2", "d2", None, None, None, "ann", "bo", "ann"]
    assert with_copies_grouped(documents[::-1]) == joined[::-1]
    assert assign_folds(documents) == assign_folds(joined)


def test_a_handful_of_stock_phrases_in_a_long_table_are_not_copies():
    documents = [Document(str(i), (Segment(f"answer {i % 6}"),)) for i in range(80)]
    assert with_copies_grouped(documents) == documents


def test_copies_follow_the_fold_that_a_sheet_gave_one_of_them():
    marks = [("a", 0, False), ("a", 3, True), ("b", 1, True), ("b", TRAINS_ONLY, True), *((t, 2, False) for t in "cde")]
    documents = [Document(str(i), (Segment(t),), fold=fold, batched=b) for i, (t, fold, b) in enumerate(marks)]
    assert [d.fold for d in with_copies_grouped(documents)] == [3, 3, TRAINS_ONLY, TRAINS_ONLY, 2, 2, 2]


def test_five_seeds_test_every_document_once_and_validate_on_the_next_fold():
    assert sorted(document.id for seed in range(5) for document in split(seed).test) == sorted(ids(DOCUMENTS))
    assert ids(split(4).validation) == ids(split(0).test) == ids(split(5).test)
    assert ids(split(0).train).isdisjoint(ids(split(0).test) | ids(split(0).validation))


def test_a_task_that_hides_codes_keeps_them_in_one_training_fold():
    hiding = split(1, hides_codes=True)
    assert ids(hiding.train) == ids(split(3).test)
    assert ids(hiding.uncoded) == ids(hiding.hidden) == ids(split(4).test) | ids(split(0).test)
    assert not any(document.coded for document in hiding.uncoded)


def test_budgets_are_nested_stratified_and_cut_validation_too():
    whole = split(0)
    small, large = (cut_to_labels(whole, budget, 0, SCHEMA) for budget in ("12", "50%"))
    assert ids(small.train) < ids(large.train) < ids(whole.train)
    assert ids(small.validation) < ids(large.validation) < ids(whole.validation)
    assert Counter(document.label for document in small.train) == {"low": 9, "high": 3}
    assert small.test == whole.test


@pytest.mark.parametrize("budget", ["0", "101%", "-3", "half", "0.5"])
def test_a_senseless_budget_is_refused(budget):
    with pytest.raises(InputError, match="--labels"):
        parse_budget(budget)


def test_gold_is_three_quarters_training_nested_and_cut_documents_join_e():
    whole = split(0)
    small, large = (cut_to_gold(whole, gold, 0, SCHEMA) for gold in (16, 50))
    assert [(len(cut.train), len(cut.validation)) for cut in (small, large)] == [(12, 4), (38, 12)]
    assert ids(small.train) < ids(large.train) < ids(whole.train)
    assert ids(small.validation) < ids(large.validation) < ids(whole.validation)
    assert Counter(document.label for document in small.validation) == {"low": 3, "high": 1}
    assert ids(small.uncoded) == ids(small.hidden) == ids(whole.train) - ids(small.train)
    assert all(document.label and not document.coded for document in small.uncoded)
    assert all(document.coded for document in small.hidden)


def test_on_a_task_without_codes_a_cut_document_loses_its_label():
    schema = Schema(("low", "high"))
    for cut in (cut_to_gold(split(0), 16, 0, schema), cut_to_labels(split(0), "12", 0, schema)):
        assert [document.label for document in cut.uncoded] == [None] * (len(split(0).train) - 12)


@pytest.mark.parametrize("validation", [1, 5, 20])
def test_a_refusal_names_the_largest_gold_that_fits(validation):
    for train in range(3, 30):
        short = replace(split(0), train=split(0).train[:train], validation=split(0).validation[:validation])
        with pytest.raises(InputError, match="largest that fits") as refusal:
            cut_to_gold(short, 1000, 0, SCHEMA)
        largest = refusal.value.largest
        cut = cut_to_gold(short, largest, 0, SCHEMA)
        assert len(cut.train) + len(cut.validation) == largest
        assert len(cut.train) == train or len(cut.validation) == len(short.validation)
        assert largest + 1 - (largest + 1) // 4 > train or (largest + 1) // 4 > len(short.validation)


def test_an_unlabelled_document_trains_in_every_fold_unless_its_group_has_a_labelled_one():
    documents = [*DOCUMENTS, Document("free", ()), Document("tied", (), group="g0")]
    splits = [make_split(documents, assign_folds(documents), seed, SCHEMA, False) for seed in range(5)]
    assert all("free" in ids(one.uncoded) for one in splits)
    assert [("tied" in ids(one.uncoded)) for one in splits] == [("d0" in ids(one.train)) for one in splits]
