"""Votes as models and platforms save them."""

import json
import re
from pathlib import Path

import pytest

import bench
from bench import InputError
from support import write, write_csv

GOLD = ["low", "high"] * 10
HEAD = 'name = "own"\nfile = "t.csv"\n'
LABELS = 'labels = ["low", "high"]\n'
EXPORT = 'votes_file = { file = "v.csv", document = "Input.id", labeller = "Worker", vote = "Answer", %s }'


def task(declared, cells=("",) * 20, gold=GOLD):
    rows = ([f"d{i}", f"text {i}", gold[i], cells[i]] for i in range(20))
    write_csv("t.csv", [["document", "text", "label", "gpt"], *rows])
    return write("task.toml", HEAD + declared)


def column(keys=""):
    return f'[labellers]\ngpt = {{ column = "gpt"{keys} }}'


def votes(own):
    return [dict(document.votes) for document in bench.load_corpus(own).documents]


def test_unreadable_answers_are_counted_and_never_quoted_and_both_keys_fix_them():
    cells = ["**Low**", "Label: high.", "NA", "Zqx is not high", "zqx"] * 4
    message = r"row 5: .*'gpt', in 8 cells \(first: row 5, 6, 10, 11, 15\).*`values = .*`otherwise = \"abstain\"`"
    with pytest.raises(InputError, match=message) as error:
        votes(task(LABELS + column(), cells))
    assert "zqx" not in str(error.value).lower()
    found = votes(task(LABELS + column(', otherwise = "abstain", values = { ZQX = "low" }'), cells))
    assert [own.get("gpt") for own in found[:5]] == ["low", "high", None, None, "low"]


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        (column(', values = { a = "hihg" }'), "`values` of the labeller 'gpt' must map"),
        (column(', otherwise = "low"'), 'can only be "abstain"'),
        (column(', where = { a = "b" }'), "need a `file`"),
        (EXPORT % 'wehre = { a = "b" }', "Did you mean 'where'"),
        (EXPORT % 'where = { State = "zqx" }', "no column 'State'"),
        (EXPORT % 'where = { Status = "zqx" }', "keeps none of its 1 row"),
        ('votes_file = "v.csv"', 'add `document = "ITS_NAME"` to `votes_file = {'),
    ],
)
def test_a_bad_entry_names_its_fix(declared, message):
    write_csv("v.csv", [["Input.id", "Worker", "Answer", "Status"], ["d0", "w", "low", "Approved"]])
    with pytest.raises(InputError, match=message):
        votes(task(LABELS + declared))


def test_minus_one_beside_zero_and_one_is_refused_until_values_says_what_it_is(capsys):
    cells, gold = ["-1", "1.0", "0", "1"] * 5, ["0", "1"] * 10
    with pytest.raises(InputError, match="are -1, 0 and 1"):
        votes(task("labels = [0, 1]\n" + column(), cells, gold))
    found = votes(task("labels = [0, 1]\n" + column(', values = { "-1" = "0", "0" = "" }'), cells, gold))
    assert ([own.get("gpt") for own in found[:3]], capsys.readouterr().err) == (["0", "1", None], "")


def test_a_copy_of_the_gold_draws_a_warning_and_a_good_labeller_does_not(capsys):
    bench.run("majority", task(LABELS + column(), GOLD), seeds=0)
    assert "'gpt' agrees with the gold in 20 of 20 votes" in capsys.readouterr().err
    bench.check_data(task(LABELS + column(), ["high", *GOLD[1:]]))
    assert "Warning" not in capsys.readouterr().err


def test_vote_is_read_before_label():
    write_csv("v.csv", [["document", "labeller", "label", "vote"], ["d0", "w", "low", "high"]])
    assert votes(task(LABELS + 'votes_file = "v.csv"'))[0] == {"w": "high"}


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [("AssignmentStatus", "Approved", "Rejected"), ("_tainted", "false", "true"), ("Reject", "", "spam")],
)
def test_rejected_work_is_refused_with_a_key_that_leaves_it_out(capsys, name, good, bad):
    rows = [["d0", "a", "low", good], ["d0", "b", "high", bad], ["d1", "a", "high", good]]
    write_csv("v.csv", [["Input.id", "Worker", "Answer", name], *rows])
    with pytest.raises(InputError, match=r"marks 1 vote as rejected work \(first: row 3\)") as refusal:
        votes(task(LABELS + EXPORT % "header_row = 1"))
    where = re.search("`(where = .*?)`", str(refusal.value))[1]
    assert (votes(task(LABELS + EXPORT % where))[0], capsys.readouterr().err) == (
        {"a": "low"},
        "v.csv: `where` keeps 2 of 3 rows.\n",
    )


def test_rows_may_lack_their_last_empty_fields_but_a_cut_or_broken_row_is_refused():
    own, top = task(LABELS + EXPORT % "header_row = 1"), "Input.id,Worker,Answer,Approve,Reject\n"
    write("v.csv", top + "d0,a,low\nd1,a\nd2,a,high\n")
    assert votes(own)[:3] == [{"a": "low"}, {}, {"a": "high"}]
    for rows in ("d0,a,low\nd1,a", "d0,a,low,x,y\nd1,a,low\nd2,a,low\nd3,a,low,x,y\n", "d0,a\nd1,a,low,,\n"):
        write("v.csv", top + rows)
        with pytest.raises(InputError, match="truncated"):
            votes(own)


def test_nested_answers_are_named_with_dots_and_a_failed_request_abstains():
    def line(i, content):
        body = content and {"Body": {"model": "m", "choices": [{"content": content}]}}
        return json.dumps({"custom_id": f"d{i}", "response": body})

    write(
        "v.jsonl", "\n".join([line(0, '```json\n{"label": "low"}\n```'), line(1, None), line(2, None), line(2, "high")])
    )
    keys = 'file = "v.jsonl", document = "custom_id", vote = "response.body.choices.0.content"'
    assert votes(task(f"{LABELS}[labellers]\ngpt = {{ {keys} }}"))[:3] == [{"gpt": "low"}, {}, {"gpt": "high"}]
    crowd = f'{LABELS}votes_file = {{ {keys}, labeller = "response.body.model" }}'
    assert votes(task(crowd))[:3] == [{"m": "low"}, {}, {"m": "high"}]


@pytest.mark.parametrize("on_codes", [False, True])
@pytest.mark.parametrize("saving", [{"encoding": "utf-8-sig"}, {"delimiter": ";"}, {"delimiter": "\t"}])
def test_a_file_of_votes_as_people_save_it_gives_the_clean_votes(on_codes, saving):
    write_csv("t.csv", [["document", "text", "label", "codes"], *([f"d{i}", "a", GOLD[i], "a"] for i in range(20))])
    header = ["ID", "Turn", "CODES"] if on_codes else ["ID", "Note", "VOTE"]
    rows = [["d0", 0, '["A", "b"]' if on_codes else "LOW"], [], ["", "", ""], ["d1", "0.0", "n/a"]]
    write_csv("v.csv", [["Our export"], [], header, *rows], **saving)
    entry = HEAD + LABELS + 'codes = ["a", "b"]\n[labellers]\nm = { file = "v.csv", document = "id"%s }'
    keys = ', segment = "turn"' if on_codes else ""
    with pytest.raises(InputError, match="`header_row = 3` to the labeller 'm'"):
        bench.load_corpus(write("task.toml", entry % keys))
    first, second, *_ = bench.load_corpus(write("task.toml", entry % f"{keys}, header_row = 3")).documents
    expected = ({}, {"m": {"a", "b"}}) if on_codes else ({"m": "low"}, {})
    assert ((first.votes, first.segments[0].votes), second.votes, second.segments[0].votes) == (expected, {}, {})


def test_a_pattern_that_never_ends_is_refused(monkeypatch):
    monkeypatch.setattr("bench.data.rule_votes._PATTERN_SECONDS", 0.05)
    own = task(LABELS + "[labellers]\nslow = { pattern = '(a|aa)+$|zqx', label = 'low' }")
    write("t.csv", Path("t.csv").read_text().replace("text 1,", f"{'a' * 90}!,"))
    with pytest.raises(InputError, match="'slow': its pattern takes too long") as error:
        votes(own)
    assert "zqx" not in str(error.value)


def test_a_dotted_name_reaches_through_wrapping_and_counts_what_has_no_fields():
    answer = {"label": "high", "why": "zqx"}
    plain = json.dumps(answer)
    cells = [plain, f"```json\n{plain}\n```", f"<think>{{low}}</think>{plain}", repr(answer), '{"a": 1}', "NA", ""]
    cells += [plain[:-3], "I cannot say, zqx.", *[plain] * 11]
    with pytest.raises(InputError, match="name the field that holds the answer"):
        votes(task(LABELS + column(), cells))
    dotted = '[labellers]\ngpt = { column = "gpt.label"%s }'
    with pytest.raises(InputError, match=r"in 2 cells \(first: row 9, 10\).*broken JSON") as error:
        votes(task(LABELS + dotted % "", cells))
    assert "zqx" not in str(error.value)
    found = votes(task(LABELS + dotted % ', otherwise = "abstain"', cells))
    assert [own.get("gpt") for own in found[:9]] == ["high"] * 4 + [None] * 5
    with pytest.raises(InputError, match=r"row 9: 'label' holds plain text or broken JSON"):
        votes(task(LABELS + '[columns]\nlabel = "gpt.label"', cells))
    with pytest.raises(InputError, match=r"no column 'gpt\.label'"):
        votes(task(LABELS + dotted % "", GOLD))


def test_a_crowds_label_column_is_read_beside_codes_with_no_segment():
    write_csv("v.csv", [["document", "labeller", "label", "codes"], ["d0", "a", "low", "plan"]])
    own = task(LABELS + 'codes = ["plan"]\nvotes_file = "v.csv"\n[columns]\ncodes = "gpt"', ["plan"] * 20)
    assert votes(own)[0] == {"a": "low"}


@pytest.mark.parametrize("cell", ["", "7"])
def test_a_label_column_may_be_the_gold_and_is_read_beside_vote_only_if_it_is_named(cell):
    write_csv("v.csv", [["document", "labeller", "label", "vote"], ["d0", "a", "low", cell], ["d0", "b", "high", cell]])
    with pytest.raises(InputError, match='add `vote = "label"`'):
        votes(task(LABELS + 'votes_file = "v.csv"'))
    assert votes(task(LABELS + 'votes_file = { file = "v.csv", vote = "label" }'))[0] == {"a": "low", "b": "high"}


@pytest.mark.parametrize("other", ["Ann", "\uff41\uff4e\uff4e", "ann\u200b"])
def test_a_labeller_whose_name_is_spelled_in_two_ways_is_not_taken_for_two(other):
    write_csv("v.csv", [["document", "labeller", "vote"], ["d0", "ann", "low"], ["d1", other, "low"]])
    with pytest.raises(InputError, match=r"row 3: this labeller .* only in spelling"):
        votes(task(LABELS + 'votes_file = "v.csv"'))


def test_a_vote_for_an_id_in_full_width_digits_is_not_lost():
    write_csv("v.csv", [["document", "labeller", "vote"], ["d0", "ann", "low"], ["d\uff11", "ann", "low"]])
    with pytest.raises(InputError, match="row 3: this id differs from a document's only in spelling"):
        votes(task(LABELS + 'votes_file = "v.csv"'))
