"""A passage that gives away the answer in another fold stops a run. One that says nothing of it does not."""

import csv
import random
import string
from pathlib import Path

import pytest

import bench
from bench import InputError
from support import write, write_csv

LABELS, CODES = 'labels = ["low", "high"]\n', 'codes = ["plan", "worry"]\n'
CONFIRMED = 'confirmed = ["copied_documents"]'


def words(seed, count=9):
    draw = random.Random(str(seed))
    return " ".join("".join(draw.choices(string.ascii_lowercase, k=6)) for _ in range(count))


def label(number):
    return ("low", "high")[number % 2]


def task(rows, declared=LABELS, header=("document", "text", "label")):
    write_csv("t.csv", [header, *rows])
    return write("task.toml", f'name = "own"\nfile = "t.csv"\n{declared}')


def signed(form="{post}\n-- {signature}"):
    """Twenty people with five posts each. Only the signature tells a person's label."""
    return [[i, form.format(post=words(i), signature=words(f"by {i // 5}")), label(i // 5)] for i in range(100)]


@pytest.mark.parametrize(
    "form",
    [
        "{post}\n-- {signature}",
        "{signature}! {post}",
        "Hi. {signature}. {post}. {hello}",
        "{signature}\n{post}",
        "RT @{post:.6}: {signature} {post}",
    ],
)
def test_a_signature_stops_until_its_posts_have_one_group(form):
    rows = signed(form.replace("{hello}", words("for everyone")))
    with pytest.raises(InputError, match=r"of the 100 scored documents share.*about (4\d|5\d) points.*`group`"):
        bench.load_corpus(task(rows))
    grouped = task([[*row, row[0] // 5] for row in rows], header=("document", "text", "label", "group"))
    assert bench.load_corpus(grouped).leaks == []


def test_a_cross_post_in_a_third_of_two_users_text_stops_and_once_confirmed_its_records_say_so():
    rows = [[i, words(post), label(i // 2)] for i in range(60) for post in (f"a{i}", f"b{i}", i // 2)]
    with pytest.raises(InputError, match="copied_documents"):
        bench.load_corpus(task(rows))
    (run,) = bench.run("majority", task(rows, LABELS + CONFIRMED), seeds=0)["runs"]
    assert ["could raise the score of 'label'" in warning for warning in run["warnings"]] == [True]


@pytest.mark.parametrize("greeting", ["own {0}", "greeting {1}"], ids=["alone", "among greetings"])
def test_cross_posts_stop_a_small_table_though_they_are_too_few_to_be_significant(greeting):
    def passages(i):
        return f"a{i}", f"b{i}", f"cross-post {i // 2}" if i < 6 else greeting.format(i, i // 6)

    rows = [[i, ". ".join(map(words, passages(i))), label(i // 2 if i < 6 else i)] for i in range(42)]
    with pytest.raises(InputError, match=r"of the 42 scored documents share.*copied_documents"):
        bench.load_corpus(task(rows))


def test_greetings_that_fall_at_random_seldom_stop_a_run():
    def stops(seed):
        draw = random.Random(seed)
        rows = [[i, f"{words(draw.randrange(10))}. {words(f'post {i}')}", label(draw.randrange(2))] for i in range(120)]
        return bool(bench.load_corpus(task(rows, LABELS + CONFIRMED)).leaks)

    assert sum(map(stops, range(20))) <= 2


@pytest.mark.parametrize(
    "passages",
    [
        lambda i: [f"greeting {i // 10}"],
        lambda i: [f"script of {label(i)}"],
        lambda i: [f"{label(i)} {i % 14}", f"{label(i)} {i % 22} too"],
        lambda i: [i // 2 if i < 2 else f"own {i}"],
    ],
    ids=["greetings", "a script for each label", "stock phrases that mix freely", "one repeat"],
)
def test_passages_that_mark_no_source_or_tell_nothing_pass_in_silence(passages):
    rows = [[i, ". ".join(map(words, [*passages(i), f"post {i}"])), label(i)] for i in range(100)]
    assert bench.load_corpus(task(rows)).leaks == []


@pytest.mark.parametrize(("letters", "copies"), [(6, 20), (10, 5), (21, 10), (16, 3)])
def test_lightly_edited_copies_stop_however_few_their_originals(letters, copies):
    rows = [[i, f"Dear {i}. {words(i // copies, 12)}. Ref {i}", label(i // copies)] for i in range(letters * copies)]
    with pytest.raises(InputError, match="copied_documents"):
        bench.load_corpus(task(rows))


def test_a_group_that_a_sheet_has_spread_over_folds_keeps_its_gold_once_its_rows_have_one():
    def corpus(fold):
        write_csv("b.csv", [["document", "label", "fold"], *([i, answer, fold(i)] for i, _, answer in signed())])
        rows = [[i, text, i // 5] for i, text, _ in signed()]
        return bench.load_corpus(task(rows, LABELS + 'gold_files = ["b.csv"]', ("document", "text", "group")))

    with pytest.raises(InputError, match="give all the group's rows the `fold` of its first"):
        corpus(lambda i: i % 5)
    assert sum(document.has_gold for document in corpus(lambda i: i // 5 % 5).split(0).test) == 20


def test_greetings_that_chain_the_posts_hide_no_cross_post():
    def passages(i):
        return f"greeting {i % 7}", f"cross-post {i // 2}" if i < 40 else f"b{i}", f"a{i}", f"c{i}", f"closing {i % 9}"

    rows = [[i, ". ".join(map(words, passages(i))), label(i // 2)] for i in range(100)]
    with pytest.raises(InputError, match=r"of the 100 scored documents share.*: \d+ and \d+, \d+ and \d+"):
        bench.load_corpus(task(rows))


def test_the_cross_posts_of_a_rare_class_stop_since_it_weighs_as_much_as_the_other():
    texts = (f"{words(i)}. {words(f'cross-post {i // 2}' if i < 6 else f'own {i}')}" for i in range(300))
    with pytest.raises(InputError, match=r"6 of the 300 scored documents.*about 29 points"):
        bench.load_corpus(task([[i, text, label(i < 10)] for i, text in enumerate(texts)]))


def with_split(rows, declared=LABELS, last="label"):
    rows = [[*row, ("train", "train", "train", "validation", "test")[row[0] % 5]] for row in rows]
    return task(rows, declared, ("document", "text", last, "split"))


@pytest.mark.parametrize("form", ["{post}\n-- {signature}", "{signature}"], ids=["signed", "exact copies"])
def test_what_crosses_a_fixed_split_stops_and_once_confirmed_draws_one_warning(form):
    with pytest.raises(InputError, match=r"20 of the 20 scored documents share.*in one split.*copied_documents"):
        bench.load_corpus(with_split(signed(form)))
    (run,) = bench.run("majority", with_split(signed(form), LABELS + CONFIRMED), seeds=0)["runs"]
    assert ["20 of the 20 scored documents share" in warning for warning in run["warnings"]] == [True]


def test_once_confirmed_every_output_with_scores_tells_of_the_copies():
    own = with_split(signed(), LABELS + CONFIRMED)
    bench.run("majority,tfidf", own, seeds=0, save="models", predictions="out")
    scored = bench.score(own, min(Path("out").rglob("*.csv")))
    for result in (
        bench.compare("tfidf", "majority", own),
        bench.agree(own, "tfidf"),
        bench.errors("tfidf", own),
        scored,
    ):
        assert ["could raise the score of 'label'" in warning for warning in result["warnings"]] == [True]
    assert "repeat training text" in Path("models/tfidf/MODEL_CARD.md").read_text(encoding="utf-8")


def test_the_table_of_folds_links_all_of_a_signers_posts_and_moving_those_settles_it():
    rows = [*signed()[:50], *([i, words(i), label(i)] for i in range(50, 100))]
    assert "cannot be run yet" in bench.check_data(with_split(rows), folds="folds.csv")["warnings"][0]
    with Path("folds.csv").open(encoding="utf-8-sig") as file:
        listed = [(row["fold"], row["passages_link_it_to"]) for row in csv.DictReader(file)]
    assert [first for _, first in listed] == [str(i - i % 5) * (i < 50) for i in range(100)]
    moved = [[*row, "train" if first else part] for row, (part, first) in zip(rows, listed, strict=True)]
    assert bench.load_corpus(task(moved, header=("document", "text", "label", "split"))).leaks == []


@pytest.mark.parametrize("common", ["none", "worry"])
def test_cross_posts_with_a_rare_code_stop_though_most_posts_have_another_answer(common):
    rows = [[i, words(i), "plan" if i % 20 == 0 else ("none", common)[i % 2]] for i in range(600)]
    rows += [[600 + i, f"{text}. EDIT: thanks all.", codes] for i, text, codes in rows[:41] if i % 20 < 4]
    with pytest.raises(InputError, match=r"scored segments share a long passage"):
        bench.load_corpus(task(rows, CODES, ("document", "text", "codes")))


@pytest.mark.parametrize(("column", "stops"), [("split", True), ("note", True), ("group", False)])
def test_signatures_in_posts_that_have_only_votes_stop_unless_a_group_keeps_them_from_training(column, stops):
    def row(i, text, answer):
        last = {"split": ("train", "train", "train", "validation", "test")[i % 5], "note": "", "group": i // 5}
        return [i, text, answer * (i % 5 == 4 or (column == "split" and i % 5 == 3)), answer, last[column]]

    rows = [row(i, f"{words(i)}. {words(i // 5 + 100 if i % 5 != 3 else -i)}", label(i // 5)) for i in range(100)]
    declared = f'{LABELS}{CONFIRMED}\n[labellers.llm]\ncolumn = "llm"'
    assert bool(bench.load_corpus(task(rows, declared, ("document", "text", "label", "llm", column))).leaks) == stops


def voted(rows):
    return task(rows, f'{LABELS}[labellers.llm]\ncolumn = "llm"', ("document", "text", "label", "llm"))


def test_poor_votes_on_the_same_peoples_other_posts_hide_no_signature():
    rows = [[*row, ""] for row in signed()]
    rows += [[i, f"{words(i)}. {words(f'by {i % 20}')}", "", "low"] for i in range(100, 300)]
    with pytest.raises(InputError, match=r"of the 100 scored documents share.*about (4\d|5\d) points"):
        bench.load_corpus(voted(rows))


def test_a_post_with_only_votes_trains_in_every_fold_so_each_of_its_twins_counts():
    rows = [[i, words(i), label(i), ""] for i in range(100)]
    rows += [[i + 100, f"Crosspost: {words(i)}", "", label(i)] for i in range(100)]
    with pytest.raises(InputError, match="100 of the 100 scored documents share"):
        bench.load_corpus(voted(rows))


def test_greetings_in_lopsided_gold_pass_beside_votes_of_another_balance():
    rows = [[i, f"{words(i // 10)}. {words(f'post {i}')}", label(i % 40 == 0), ""] for i in range(200)]
    rows += [[i, words(f"post {i}"), "", label(i)] for i in range(200, 1000)]
    assert bench.load_corpus(voted(rows)).leaks == []


def test_copies_that_stay_out_of_the_test_pass():
    rows = [[i, words(i if i % 5 == 4 else f"copy {i // 5}"), label(i // 5)] for i in range(100)]
    assert bench.load_corpus(with_split(rows)).leaks == []


def test_a_session_that_was_exported_many_times_stops_a_fixed_split():
    turns = ((i, turn) for i in range(30) for turn in range(12))
    rows = [[i, words((i // 5, turn)), ("plan", "worry")[turn % 3 > 0]] for i, turn in turns]
    with pytest.raises(InputError, match="72 of the 72 scored segments share"):
        bench.load_corpus(with_split(rows, CODES, "codes"))


def test_the_cross_posts_of_one_class_among_many_rare_ones_stop_since_accuracy_feels_them():
    names = [f"c{i}" for i in range(31)]
    texts = (f"{words(i)}. {words(f'cross-post {i // 2}' if i < 40 else f'own {i}')}" for i in range(400))
    rows = [[i, text, names[0 if i < 100 else 1 + i % 30]] for i, text in enumerate(texts)]
    with pytest.raises(InputError, match=r"of the 400 scored documents.*about \d points"):
        bench.load_corpus(task(rows, f"labels = {names}"))


def chats(shared):
    """Thirty conversations. `shared` gives what stands for a turn that is not the conversation's own."""
    turns = ((i, turn) for i in range(30) for turn in range(12))
    rows = [[i, words(shared(i, turn) or (i, turn, "own")), ("plan", "worry")[turn % 3 > 0]] for i, turn in turns]
    return task(rows, CODES, ("document", "text", "codes"))


@pytest.mark.parametrize("turns", [range(5), range(0, 12, 3)], ids=["in a row", "apart"])
def test_sessions_that_overlap_in_part_stop(turns):
    with pytest.raises(InputError, match=r"scored segments share.*copied_documents"):
        bench.load_corpus(chats(lambda i, turn: turn in turns and (i // 2, turn)))


def test_canned_replies_and_scripts_do_not():
    assert bench.load_corpus(chats(lambda i, turn: turn in (0, 6) and ((i + turn // 6) // 2, turn))).leaks == []
    assert bench.load_corpus(chats(lambda _, turn: turn < 4 and [turn])).leaks == []
