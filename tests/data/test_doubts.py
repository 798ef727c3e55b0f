"""Input that can be read in two ways stops until a key decides, and then gives the value that the key implies."""

import json
from pathlib import Path

import pytest

import bench
from bench import InputError
from bench.data.sources import SAMPLE_MARK
from support import read_csv, write, write_csv

LABELS, CODES = 'labels = ["low", "high"]\n', 'codes = ["plan", "worry"]\n'
GPT = '[labellers]\ngpt = {{ column = "gpt"{} }}'
ABSTAINS = ', values = { "" = "" }'


def label(i):
    return ("low", "high")[i % 2]


def task(declared=LABELS, size=40, **columns):
    """Each keyword maps a row's number to its cell."""
    columns = {"document": "d{}".format, "text": "text {}".format, "label": label, **columns}
    names = [name for name in columns if columns[name]]
    write_csv("t.csv", [names, *([columns[name](i) for name in names] for i in range(size))])
    return write("task.toml", f'name = "own"\nfile = "t.csv"\n{declared}')


def chats(declared="", **columns):
    """Ten conversations of four turns."""
    return task(CODES + declared, **{"document": lambda i: i // 4, "label": None, "codes": lambda _: "plan", **columns})


def accuracy(own, **options):
    runs = bench.run("vote+alone", own, **options)["runs"]
    return sum(run["metrics"]["micro_f1"] for run in runs) / len(runs)


def segments(own):
    return [segment for document in bench.load_corpus(own).documents for segment in document.segments]


@pytest.mark.parametrize("copy", [label, lambda i: "high" * (i % 2)], ids=["whole", "of one label"])
def test_a_copy_of_the_gold_stops_the_methods_that_read_it(copy):
    declared = GPT.format("") + '\nweak = { column = "weak" }'
    own = task(LABELS + declared, gpt=copy, weak=lambda i: label(i + 1))
    with pytest.raises(InputError, match=r"'gpt' agrees with the gold.*accurate_votes"):
        bench.run("vote+alone", own, seeds=0)
    assert accuracy(own, seeds=0, settings={"labellers": "weak"}) == 0


def test_a_labeller_that_is_confirmed_as_accurate_is_scored_with_a_warning_in_its_record():
    result = bench.run("vote+alone", task(f'{LABELS}confirmed = ["accurate_votes"]\n{GPT.format("")}', gpt=label))
    assert {run["metrics"]["micro_f1"] for run in result["runs"]} == {1}
    assert "40 of 40 votes" in result["runs"][0]["warnings"][0]


@pytest.mark.parametrize(("gap", "values"), [("", ABSTAINS), ("NA", "")])
def test_votes_alone_are_scored_where_a_labeller_abstained_and_not_where_it_was_never_asked(gap, values):
    with pytest.raises(InputError, match=r"no answer on 28 of the 40 documents.*values"):
        accuracy(task(LABELS + GPT.format(""), gpt=lambda i: label(i) if i < 12 else ""), seeds=0)
    own = task(LABELS + GPT.format(values), gpt=lambda i: label(i) if i < 12 else gap)
    assert 12 / 40 <= accuracy(own) < 1


def test_each_labeller_that_is_skipped_is_named(capsys):
    declared = GPT.format("") + '\nweak = { column = "weak" }\nearly = { column = "early" }'
    votes = {"gpt": label, "weak": lambda i: label(i + 1), "early": lambda i: label(i + 1) * (i < 30)}
    bench.run("each_labeller", task(LABELS + declared, **votes), seeds=0)
    skipped = " ".join(capsys.readouterr().err.split()).split("Skipped:")[1:]
    assert len(skipped) == 2
    assert "'gpt' agrees with the gold" in skipped[0] and "early has no answer on 10" in skipped[1]


def test_a_file_that_stops_early_was_not_asked_and_a_rule_in_a_column_abstains():
    write_csv("v.csv", [["document", "vote"], *([f"d{i}", label(i)] for i in range(30))])
    with pytest.raises(InputError, match="no answer on 10 of the 40 documents"):
        accuracy(task(LABELS + '[labellers]\ngpt = { file = "v.csv" }'), seeds=0)
    assert accuracy(task(LABELS + GPT.format(""), gpt=lambda i: "high" * (i % 8 == 1))) == pytest.approx(0.5)


def test_mostly_unreadable_answers_abstain_only_once_that_is_confirmed():
    declared, answers = GPT.format(', otherwise = "abstain"'), {"gpt": lambda i: "It is low" if i > 9 else "low"}
    with pytest.raises(InputError, match=r"30 cells.*unreadable_votes"):
        bench.load_corpus(task(LABELS + declared, **answers))
    own = task(f'{LABELS}confirmed = ["unreadable_votes"]\n{declared}', **answers)
    assert sum(bool(document.votes) for document in bench.load_corpus(own).documents) == 10


def test_turns_need_a_column_of_documents_and_plain_posts_do_not(capsys):
    turns = {"document": None, "speaker": lambda i: "ab"[i % 2]}
    with pytest.raises(InputError, match=r'speaker.*document = ""'):
        bench.load_corpus(task(**turns))
    assert len(bench.load_corpus(task(LABELS + '[columns]\ndocument = ""', **turns)).documents) == 40
    assert len(bench.load_corpus(task(document=None)).documents) == 40
    assert "Warning" not in capsys.readouterr().err


@pytest.mark.parametrize("document", ["d{}".format, None])
def test_repeating_ids_under_any_name_are_asked_about_and_then_share_a_fold(document):
    columns = {"document": document, "kennung": lambda i: f"K{i // 4}"}
    with pytest.raises(InputError, match='group = "kennung"'):
        bench.load_corpus(task(**columns))
    folds = bench.load_corpus(task(LABELS + '[columns]\ngroup = "kennung"', **columns)).folds
    assert folds == [fold for fold in folds[::4] for _ in range(4)]


def test_every_column_that_may_hold_people_is_named_and_the_finest_is_offered():
    with pytest.raises(InputError, match=r"""of 'ref' or 'source', which.*group = "ref\""""):
        bench.load_corpus(task(source=lambda i: f"S{i % 6}", ref=lambda i: f"R{i // 2}", annotator=lambda i: i % 7))


def test_scores_dates_answers_and_sites_of_known_people_are_not_taken_for_people():
    others = {"age": lambda i: 20 + i % 7, "seen": lambda i: f"2024-01-0{i % 7 + 1}", "second": lambda i: i % 5}
    own = task("labels = [0, 1, 2, 3, 4]", label=lambda i: i % 5, **others)
    assert len(bench.load_corpus(own).documents) == 40
    assert len(bench.load_corpus(task(group=lambda i: i // 2, site=lambda i: f"S{i // 8}")).documents) == 40


def test_copies_in_different_groups_stop_until_they_are_confirmed():
    copies = {"text": lambda i: f"{'a long text ' * 5}{i // 2}", "group": str}
    with pytest.raises(InputError, match=r"a copy.*in another fold.*copied_documents"):
        bench.load_corpus(task(**copies))
    assert len(bench.load_corpus(task(LABELS + 'confirmed = ["copied_documents"]', **copies)).documents) == 40


@pytest.mark.parametrize(("meaning", "coded"), [("none", 40), ("uncoded", 10)])
def test_empty_cells_that_only_follow_each_conversations_codes_are_asked_about(meaning, coded):
    first_only = {"codes": lambda i: "" if i % 4 else "plan"}
    with pytest.raises(InputError, match=r"30 rows in all.*empty_codes"):
        segments(chats(**first_only))
    gold = [s.codes for s in segments(chats(f'empty_codes = "{meaning}"', **first_only)) if s.codes is not None]
    assert (sum(map(bool, gold)), len(gold)) == (10, coded)


def test_a_coder_may_stop_in_one_conversation():
    assert sum(s.codes is None for s in segments(chats(codes=lambda i: "plan" * (i < 38)))) == 2


@pytest.mark.parametrize("source", ['file = "v.csv"', 'column = "gpt"'])
@pytest.mark.parametrize(("meaning", "absent"), [("none", 30), ("", 0)])
def test_votes_that_list_only_the_turns_with_a_code_are_asked_about(source, meaning, absent):
    write_csv("v.csv", [["document", "segment", "codes"], *([i, 0, "worry"] for i in range(10))])
    declared, column = f"[labellers]\ngpt = {{ {source}%s }}", {"gpt": lambda i: "" if i % 4 else "worry"}
    with pytest.raises(InputError, match=r'values = { "" = "none" }'):
        segments(chats(declared % "", **column))
    votes = [s.votes.get("gpt") for s in segments(chats(declared % f', values = {{ "" = "{meaning}" }}', **column))]
    assert (votes.count({"worry"}), votes.count(set())) == (10, absent)


def test_rows_that_a_second_coder_doubled_are_refused_and_one_repeat_is_a_turn():
    def text(i):
        return f"a turn that is too long to be said twice by chance, {i}"

    with pytest.raises(InputError, match="row 3: it repeats row 2"):
        segments(chats(text=lambda i: text(i - (i % 4 == 1))))
    assert len(segments(chats(text=lambda i: text(i - (i == 1))))) == 40


def test_stray_quotes_are_found_in_a_file_that_also_doubles_quotes():
    own = task(text=lambda i: f"text {i}" if i else 'a "quoted" word')
    write("t.csv", Path("t.csv").read_text().replace("text 3,", '"oh,').replace("text 6,", '6 ft 2",'))
    with pytest.raises(InputError, match=r"row 5: .* swallows the rows after it, as far as line 8"):
        bench.load_corpus(own)


def test_a_text_that_ends_in_a_line_break_is_one_row(capsys):
    write_csv("t.csv", [["id", "text"], [1, "one line\n"], [2, "another"]])
    assert [row["text"] for row in bench.read_table("t.csv", ["text"])] == ["one line", "another"]
    assert not capsys.readouterr().err


def test_predictions_of_a_cohort_are_not_scored_once_its_rows_have_moved():
    bench.run("majority", task(document=None), seeds=0, save="models")
    bench.predict("models/majority", "t.csv", out="out.csv")
    assert (len(read_csv("out.csv")), bench.score("task.toml", "out.csv")["metrics"]["micro_f1"]) == (40, 0.5)
    with pytest.raises(InputError, match="given on another text"):
        bench.score(task(document=None, text=lambda i: f"text {i + 1}"), "out.csv")


def test_a_model_of_conversations_reads_a_cohort_row_by_row_only_when_told():
    bench.run("majority", chats(), seeds=0, save="models")
    write_csv("cohort.csv", [["text"], ["one"], ["two"]])
    with pytest.raises(InputError, match="--column document="):
        bench.predict("models/majority", "cohort.csv")
    assert len(bench.predict("models/majority", "cohort.csv", columns={"document": ""})["predictions"]) == 2


def test_a_session_that_was_exported_twice_stops_but_a_script_does_not():
    def turns(source):
        return lambda i: f"{'a long turn ' * 5}{source(i // 4)} {i % 4}" if i % 4 else f"only in {i}"

    with pytest.raises(InputError, match=r"most of their text in another fold.*copied_documents"):
        bench.load_corpus(chats(text=turns(lambda session: session // 2)))
    assert len(bench.load_corpus(chats(text=turns(lambda _: "script"))).documents) == 10


def test_a_wrench_function_may_be_precise_but_a_copy_of_the_gold_stops_until_it_is_named():
    write("mine/label.json", '{"0": "no", "1": "yes"}')
    rows = {
        i: {"label": i % 2, "data": {"text": "a"}, "weak_labels": [i % 2, -1 if i % 3 else i % 2]} for i in range(60)
    }
    for part in ("train", "valid", "test"):
        write(f"mine/{part}.json", json.dumps(rows))
    assert list(bench.load_corpus("mine").gold_copiers) == ["lf0"]
    with pytest.raises(InputError, match=r"'lf0' agrees with the gold.*name it there"):
        accuracy("mine", seeds=0)
    assert accuracy("mine", seeds=0, settings={"labellers": "lf0"}) == 1


def test_open_data_of_another_size_than_its_release_is_refused():
    bench.write_sample("youtube", "data")
    for mark in Path("data").rglob(SAMPLE_MARK):
        mark.unlink()
    with pytest.raises(InputError, match=r"and its release 2,056 documents.*fetch them again"):
        bench.load_corpus("youtube", data="data")
