"""`bench new task --from`. A draft is judged by what a run would read with it."""

import json
import re
import shlex
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import bench
from bench import InputError
from support import write, write_csv

SIZE = 30
LEVELS = ("low", "high")


def gold(i):
    return LEVELS[i % 2]


def noisy(i):
    return LEVELS[(i + (i % 5 == 0)) % 2]


def posts(**columns):
    columns = {"id": "d{}".format, "text": "a post of some words, number {}".format, **columns}
    return [{name: cell(i) for name, cell in columns.items() if cell} for i in range(SIZE)]


def chats(**columns):
    """Ten conversations of three turns, last turn first. The client speaks first and last."""
    usual = {
        "id": None,
        "transcript_id": lambda i: i // 3,
        "utterance_id": lambda i: 2 - i % 3,
        "interlocutor": lambda i: "Therapist" if i % 3 == 1 else "Client",
    }
    return posts(**usual | columns)


def saved(rows, name="t.csv", **dialect):
    if name.endswith(".jsonl"):
        return write(name, "\n".join(map(json.dumps, rows)))
    write_csv(name, [list(rows[0]), *(row.values() for row in rows)], **dialect)
    return name


def draft(rows, name="t.csv", **columns):
    bench.new("task", "own", from_file=saved(rows, name), columns=columns)
    return tomllib.loads(Path("task.toml").read_text(encoding="utf-8"))


def documents():
    return bench.load_corpus("task.toml").documents


def labels():
    return [document.label for document in documents()]


def votes(name):
    return [document.votes.get(name) for document in documents()]


def written():
    return Path("task.toml").read_text(encoding="utf-8")


GOLD, NOISY = list(map(gold, range(SIZE))), list(map(noisy, range(SIZE)))


@pytest.mark.parametrize(
    ("weak", "expert"),
    [
        ("gpt", "clinician"),
        ("gpt4o_label", "severity"),
        ("predicted_label", "true_label"),
        ("crowd_label", "expert"),
        ("label_llama3", "band"),
        ("label.suggestion", "label.responses"),
    ],
)
def test_the_gold_is_the_expert_s_column_and_the_other_is_a_labeller(weak, expert):
    draft(posts(**{weak: noisy, expert: gold}))
    assert (labels(), votes(weak)) == (GOLD, NOISY)


@pytest.mark.parametrize(
    "names", [("label", "expert"), ("rater1", "rater2"), ("first", "second"), ("o3_label", "band")]
)
def test_of_two_columns_that_could_be_the_gold_it_asks_and_its_flags_work(cli, names):
    saved(posts(**dict(zip(names, (noisy, gold), strict=True))))
    asked = cli("new", "task", "own", "--from", "t.csv")
    assert (asked.status, Path("task.toml").exists()) == (2, False)
    one, both = map(shlex.split, re.findall("`(.*?)`", asked.err))
    assert cli("new", "task", "own", "--from", "t.csv", *one).status == 0
    assert labels() == (list(map(gold, range(SIZE))) if "expert" in names else NOISY)
    assert cli("new", "task", "own", "--from", "t.csv", "--overwrite", *both).status == 0
    assert labels() == [None if i % 5 == 0 else gold(i) for i in range(SIZE)]


def test_a_model_s_column_is_the_gold_only_when_named_and_the_draft_says_so():
    with pytest.raises(InputError, match="'gpt_label' seem to be a model's"):
        draft(posts(gpt_label=noisy))
    draft(posts(gpt_label=noisy), label="gpt_label")
    assert "'gpt_label' seems to hold the answers of a model" in written()


@pytest.mark.parametrize("columns", [{}, {"id": None}])
def test_a_table_with_no_gold_says_that_it_needs_some(columns):
    with pytest.raises(InputError, match="needs an expert's labels"):
        draft(posts(**columns))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("clinician", ("Ann", "Bo")),
        ("expert", ("A", "B")),
        ("annotator", ("1", "2")),
        ("rater_id", ("0", "1")),
        ("target", ("Ann", "Bo")),
        ("class", ("Ann Lee", "Bo Chan")),
        ("label", ("ann@example.org", "bo@example.org")),
        ("category", ("P017", "P018")),
        ("labelled_by", ("Ann", "Bo")),
    ],
)
def test_names_and_ids_are_never_labels_nor_in_a_message(name, values):
    with pytest.raises(InputError, match="no column that clearly holds gold") as refusal:
        draft(posts(**{name: lambda i: values[i % 2]}))
    assert len(values[0]) == 1 or values[0] not in str(refusal.value)
    assert draft(posts(**{name: lambda i: values[i // 2 % 2], "risk": gold}))["labels"] == list(LEVELS)


def test_a_column_named_for_a_person_holds_numbered_labels_only_when_named():
    rows = posts(clinician=lambda i: i % 3, gpt=lambda i: i % 3)
    with pytest.raises(InputError, match="no column that clearly holds gold"):
        draft(rows)
    assert draft(rows, label="clinician")["labels"] == ["0", "1", "2"]


def test_an_expert_s_numbers_beside_a_column_label_are_a_question():
    with pytest.raises(InputError, match="could be in 'clinician', 'label'"):
        draft(posts(label=lambda i: i % 3, clinician=lambda i: i // 2 % 3))


@pytest.mark.parametrize("cell", ["ask Ann Lee", "Ann", "NA", "-1"])
def test_a_remark_or_a_gap_among_the_gold_is_pointed_to_and_not_copied(cell, capsys):
    assert draft(posts(label=lambda i: cell if i == 7 else i % 2))["labels"] == ["0", "1"]
    assert "Ann" not in written()
    assert "needs an edit before it runs. t.csv, row 9" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (("1", "-1"), ["-1", "1"]),
        (("1.0", "-1.0", "0.0", "-2.0"), ["-2", "-1", "0", "1"]),
        (("10", "2", "0", "-1"), ["0", "2", "10"]),
        (("Yes", "no", "TRUE", "Yes", "no"), ["no", "Yes"]),
        (("positive", "negative", "neutral"), ["negative", "neutral", "positive"]),
    ],
)
def test_labels_are_listed_lowest_first(cells, expected):
    assert draft(posts(label=lambda i: cells[i % len(cells)]))["labels"] == expected


@pytest.mark.parametrize("form", ["{}.", "**{}**", '```json\n{{"label": "{}"}}\n```', '{{"label": "{}"}}'])
def test_wrapped_answers_are_votes(form):
    draft(posts(label=gold, gpt=lambda i: form.format(gold(i))))
    assert votes("gpt") == GOLD


def test_an_answer_in_full_width_letters_is_a_vote():
    draft(posts(label=gold, gpt=lambda i: "".join(chr(ord(c) + 0xFEE0 * (i == 3)) for c in noisy(i))))
    assert votes("gpt") == NOISY


def test_votes_with_an_odd_cell_are_offered_and_the_cell_is_pointed_to():
    draft(posts(label=gold, gpt=lambda i: "I cannot help Ann." if i == 3 else noisy(i)))
    assert votes("gpt") == [None if i == 3 else noisy(i) for i in range(SIZE)]
    assert "1 answer outside the labels (first: row 5)" in written()
    assert "Ann" not in written()


def test_every_column_that_is_not_used_is_named():
    columns = {"label_copy": lambda i: i % 2, "is_reply": lambda i: i // 2 % 2, "qwen": lambda i: "AB"[i % 2]}
    found = draft(posts(label=lambda i: i % 2, **columns, site=lambda i: f"ward {i}"))
    assert found["labellers"] == {}
    assert all(f'# "{name}" = ' in written() for name in columns)
    assert "Left out: 'site'." in written()


def test_a_crowd_s_export_gives_the_golden_column_and_the_accepted_votes():
    rows = [
        {
            "INPUT:id": f"d{i}",
            "INPUT:text": f"a post of some words, number {i}",
            "OUTPUT:result": noisy(i) if worker else gold(i),
            "GOLDEN:result": gold(i),
            "ASSIGNMENT:worker_id": f"w{worker}",
            "ASSIGNMENT:status": "REJECTED" if worker == 2 else "APPROVED",
        }
        for i in range(SIZE)
        for worker in range(3)
    ]
    draft(rows)
    assert (labels(), votes("w0"), votes("w1"), votes("w2")) == (GOLD, GOLD, NOISY, [None] * SIZE)


def test_a_column_label_that_differs_by_worker_is_not_gold():
    rows = posts(id=lambda i: i // 3, text=lambda i: f"some words {i // 3}", annotator=lambda i: i % 3, label=gold)
    with pytest.raises(InputError, match="'label' seem to be a model's or a crowd's"):
        draft(rows)


def test_nested_fields_and_lists_of_answers_are_read_once_they_are_named(capsys):
    def annotations(i):
        return [{"id": i, "result": [{"value": {"choices": [gold(i)]}}]}] if i else []

    rows = posts(text=None, data=lambda i: {"text": f"some words {i}"}, annotations=annotations)
    with pytest.raises(InputError, match="named with dots"):
        draft(rows, "t.jsonl")
    draft(rows, "t.jsonl", text="data.text", label="annotations.0.result.0.value.choices")
    assert labels() == [None, *GOLD[1:]]
    Path("task.toml").unlink()
    rows = posts(**{"label.responses": lambda i: [gold(i), noisy(i)]})
    assert "codes" not in draft(rows, "t.jsonl")
    assert "For several experts' answers" in capsys.readouterr().err
    Path("task.toml").unlink()
    draft(rows, "t.jsonl", label="label.responses.0,label.responses.1")
    assert labels() == [None if i % 5 == 0 else gold(i) for i in range(SIZE)]


def test_conversations_roles_and_order_are_found_and_the_codes_are_offered():
    rows = chats(
        quality=lambda i: gold(i // 3),
        talk=lambda i: ("change", "n/a", "sustain")[i % 3],
        therapist_asks=lambda i: i % 2 == 0 if i % 3 == 1 else "n/a",
    )
    draft(rows)
    assert labels() == GOLD[:10]
    assert "`--column codes=talk`" in written()
    Path("task.toml").unlink()
    assert draft(rows, codes="talk")["coded_role"] == "client"
    turns = [(s.role, s.codes) for s in documents()[0].segments]
    assert turns == [("client", {"sustain"}), ("therapist", None), ("client", {"change"})]


def acts(i):
    """Each speaker has a set of codes of their own, and both have `other`."""
    return (("change", "sustain", "other"), ("question", "reflection", "other"))[i % 3 == 1][(i + i // 3) % 3]


def only_for(therapist):
    return lambda i: acts(i) if (i % 3 == 1) == therapist else "n/a"


@pytest.mark.parametrize(
    ("columns", "flags"),
    [
        ({"code": acts}, {}),
        ({"codes": acts}, {}),
        ({"label": acts}, {}),
        ({"behaviour": only_for(True), "talk": only_for(False)}, {"codes": "behaviour,talk"}),
    ],
)
def test_one_code_a_turn_from_a_set_for_each_speaker_is_a_head_for_each(columns, flags, capsys):
    written = draft(chats(**columns, gpt=acts), **flags)
    assert {name: head["one_of"] for name, head in written["heads"].items()} == {
        "client": ["change", "other", "sustain"],
        "therapist": ["other", "question", "reflection"],
    }
    assert "needs an edit" not in capsys.readouterr().err
    expected = [{f"{role}.{acts(i)}"} for i, role in ((2, "client"), (1, "therapist"), (0, "client"))]
    assert [set(s.codes) for s in documents()[0].segments] == expected
    assert [set(s.votes["gpt"]) for s in documents()[0].segments] == expected


@pytest.mark.parametrize("cell", ["change;sustain", "none", ""])
def test_a_speaker_with_two_codes_on_a_turn_or_none_gets_a_head_of_any_number(cell):
    heads = draft(chats(code=lambda i: cell if i == 5 else acts(i)))["heads"]
    assert ("any_of" in heads["client"], "one_of" in heads["therapist"]) == (True, True)


def test_a_further_column_with_other_codes_is_a_further_head_and_no_second_expert():
    table = chats(topic=lambda i: ("drink", "smoke;drink", "none")[i % 4 % 3], code=acts, again=acts)
    heads = draft(table, codes="topic,code,again")["heads"]
    assert [(name, head.get("role"), head["column"]) for name, head in heads.items()] == [
        ("client", "client", ["code", "again"]),
        ("therapist", "therapist", ["code", "again"]),
        ("topic", None, "topic"),
    ]
    assert heads["topic"]["any_of"] == ["drink", "smoke"]
    assert set(documents()[0].segments[1].codes) == {f"therapist.{acts(1)}", "topic.drink", "topic.smoke"}


def test_speakers_who_share_their_codes_get_no_heads_and_a_column_for_each_is_offered():
    assert draft(chats(code=lambda i: ("plan", "wish")[i % 2])).keys().isdisjoint({"heads", "coded_role"})
    Path("task.toml").unlink()
    with pytest.raises(InputError, match="each speaker has a column"):
        draft(chats(behaviour=lambda i: acts(i + 1), talk=only_for(False)))


def test_one_conversation_with_two_labels_does_not_make_them_codes(capsys):
    assert draft(chats(label=lambda i: gold(i // 3 + (i == 4))))["labels"] == list(LEVELS)
    assert "has another label" in capsys.readouterr().err


def test_a_gap_in_the_ids_or_the_order_is_pointed_to(capsys):
    draft(chats(transcript_id=lambda i: i // 3 if i else "", utterance_id=lambda i: i or "", codes=lambda i: "plan"))
    assert "row 2: 'document' is empty" in capsys.readouterr().err
    Path("task.toml").unlink()
    draft(chats(utterance_id=lambda i: i or "", codes=lambda i: "plan"))
    assert "row 2: 'order' must be a number" in capsys.readouterr().err


def test_ids_or_roles_are_not_taken_for_the_text():
    with pytest.raises(InputError, match="--column text=NAME"):
        draft(chats(text=None, link="https://example.org/{}".format, label=gold))
    assert draft(posts(text=None, 内容="今天心情不好{}".format, label=gold))["columns"]["text"] == "内容"


def test_votes_on_codes_are_labellers():
    rows = chats(
        label=lambda i: gold(i // 3),
        codes=lambda i: ("plan;wish", "", "none")[i % 3],
        gpt_codes=lambda i: ('["plan"]', "", "wish")[i % 3],
        gpt_label=lambda i: noisy(i // 3),
    )
    draft(rows)
    assert [s.votes for s in documents()[0].segments] == [{"gpt_codes": {"wish"}}, {}, {"gpt_codes": {"plan"}}]
    assert votes("gpt_label") == NOISY[:10]


def test_lists_of_tags_and_a_column_for_each_code_are_codes():
    assert draft(posts(label=lambda i: ["late", "rude"][: 1 + i % 2]), "t.jsonl")["codes"] == ["late", "rude"]
    Path("task.toml").unlink()
    rows = posts(late=lambda i: i % 2, rude=lambda i: int(i % 3 == 0))
    with pytest.raises(InputError, match="--column codes=A,B"):
        draft(rows)
    draft(rows, codes="late,rude")
    assert documents()[3].segments[0].codes == {"late", "rude"}


def test_speakers_own_names_are_not_roles():
    names = {"interlocutor": None, "speaker": lambda i: ("Ann", "Bo")[i % 2]}
    assert "role" not in draft(chats(**names, codes=lambda i: ("plan", "")[i % 2]))["columns"]
    assert "ann" not in written().lower().split('"')


def test_it_asks_where_it_cannot_tell_one_conversation_from_another():
    with pytest.raises(InputError, match="--column document=NAME"):
        draft(chats(transcript_id=None, tape=lambda i: i // 3, codes=lambda i: "plan"))
    with pytest.raises(InputError, match="numbered from 1"):
        draft(chats(transcript_id=lambda i: i // 3 % 2, patient=lambda i: i // 6, codes=lambda i: "plan"))


@pytest.mark.parametrize(
    ("name", "form"),
    [("mrn", "M10{}"), ("pid", "{}"), ("nhs no", "48{}.0"), ("écrit par", "Ann Lee{}"), ("x", "{}@a.org")],
)
def test_it_asks_about_a_column_of_repeating_ids_whatever_its_name(name, form):
    rows = posts(label=gold, **{name: lambda i: form.format(i // 3)})
    with pytest.raises(InputError, match=f"--column '?group={name}.*--column group=`") as question:
        draft(rows)
    assert len(form) < 3 or form.format(1) not in str(question.value)
    draft(rows, group=name)
    folds = bench.load_corpus("task.toml").folds
    assert folds[::3] == folds[1::3] == folds[2::3]
    Path("task.toml").unlink()
    assert draft(rows, group="")["columns"]["group"] == ""
    assert bench.check_data("task.toml")["groups"] == SIZE


def test_it_does_not_ask_about_ages_dates_fractions_or_a_few_values():
    columns = {"age": lambda i: 20 + i // 3, "seen": lambda i: f"2024-01-{1 + i // 3:02}", "z": lambda i: i // 3 + 0.5}
    assert "group" not in draft(posts(label=gold, arm=lambda i: "abc"[i % 3], **columns))["columns"]


def test_too_few_people_for_the_folds_are_pointed_to(capsys):
    assert draft(posts(label=gold, author=lambda i: i % 3))["columns"]["group"] == "author"
    assert "at least 5 groups" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["thread_id", "session_id"])
def test_posts_with_their_own_labels_are_documents_and_it_asks_about_their_thread(name):
    rows = posts(**{name: lambda i: i // 3}, label=gold)
    with pytest.raises(InputError, match=f"--column group={name}"):
        draft(rows)
    assert draft(rows, group=name)["columns"] == {"document": "id", "group": name}


def test_the_reading_flags_go_into_the_draft(cli):
    body = [[f"café {i}", f"and more {i}", gold(i)] for i in range(SIZE)]
    write_csv("t.csv", [["Export"], ["Frage", "Antwort", "Stufe"], ["a", "b", "c"], *body], "cp1252", delimiter=";")
    assert "--encoding cp1252" in cli("new", "task", "own", "--from=t.csv").err
    flags = "--encoding=cp1252", "--header-row=2", "--first-row=4", "--column=text=Frage,Antwort"
    assert cli("new", "task", "own", "--from=t.csv", *flags).status == 0
    assert labels() == GOLD
    assert documents()[0].segments[0].text.split() == ["café", "0", "and", "more", "0"]
    assert "no column 'nope'" in cli("new", "task", "own", "--from=t.csv", "--out=b", *flags, "--column=label=nope").err
    assert "Add --from" in cli("new", "method", "mine", "--sheet=a").err


def test_a_title_is_skipped_and_a_missing_header_is_not_quoted():
    body = [[f"Ann wrote this on day {i}", gold(i)] for i in range(SIZE)]
    write_csv("t.csv", body)
    with pytest.raises(InputError, match="Add a header") as refusal:
        bench.new("task", "own", from_file="t.csv")
    assert "ann" not in str(refusal.value).lower()
    write_csv("t.csv", [["Ward 3"], [], ["note", "band"], *body], "utf-8-sig")
    bench.new("task", "own", from_file="t.csv")
    assert labels() == GOLD


def test_a_row_of_headings_is_skipped_and_a_row_of_units_is_pointed_to(capsys):
    header, body = ["id", "text", "label", "length"], [[i, f"some words {i}", gold(i), i] for i in range(SIZE)]
    write_csv("t.csv", [["Post", "", "", "Size"], header, *body])
    bench.new("task", "own", from_file="t.csv")
    assert labels() == GOLD
    write_csv("t.csv", [header, ["", "", "", "words"], *body])
    bench.new("task", "own", from_file="t.csv", overwrite=True)
    assert "row 2: 'document' is empty" in capsys.readouterr().err


def test_names_stay_text_in_the_task_file():
    name, odd = 'gpt "a"\n[x] \\ \x7f', ('a"\\ #', "b'] = 1")
    found = draft(posts(label=lambda i: odd[i % 2], **{name: lambda i: odd[i // 2 % 2], "x\x01y": str}))
    assert found["labels"] == list(odd)
    assert list(found["labellers"]) == [name.replace("\n", " ")]


def test_a_data_frame_is_saved_beside_its_task_file_and_over_nothing():
    frame = pd.DataFrame(posts(id="{:03}".format, label=gold))
    write("own.jsonl", "mine")
    with pytest.raises(InputError, match=r"own\.jsonl exists"):
        bench.new("task", "own", from_file=frame)
    bench.new("task", "own", from_file=frame, overwrite=True)
    assert (labels(), documents()[7].id, Path("own.jsonl.bak").read_text()) == (GOLD, "007", "mine")


def test_fenced_answers_with_several_fields_are_offered_and_not_used():
    def answer(i):
        return f"```json\n{json.dumps({'label': noisy(i), 'why': f'reason {i}'})}\n```" if i else "I cannot say."

    assert draft(posts(label=gold, gpt=answer))["labellers"] == {}
    assert "'gpt' is not used, since its answers need `values` or a dotted name." in written()


@pytest.mark.parametrize(("name", "is_said"), [("v2_label", True), ("answer", True), ("expert_label", False)])
def test_gold_under_a_name_that_could_be_a_models_is_said_to_be(name, is_said):
    draft(posts(**{name: gold}))
    assert ("does not say whose answers" in written()) == is_said


def test_lists_of_codes_that_pandas_wrote_out_are_codes(capsys):
    kinds = [["plan"], ["plan", "past"], []]
    assert draft(posts(labels=lambda i: repr(kinds[i % 3])))["codes"] == ["past", "plan"]
    assert "an empty list (10 rows in all)" in capsys.readouterr().err
    write("task.toml", 'empty_codes = "none"\n' + Path("task.toml").read_text())
    assert [document.segments[0].codes for document in documents()[:3]] == list(map(set, kinds))


def test_codes_with_commas_between_them_are_not_declared_as_one():
    assert draft(posts(codes=lambda i: ("plan", "plan, past")[i % 2]))["codes"] == ["past", "plan"]
    assert documents()[1].segments[0].codes == {"plan", "past"}


@pytest.mark.parametrize(
    ("side", "other"),
    [({"author": lambda i: f"dr{i % 5}"}, "author"), ({"split": lambda i: ("train", "dev", "test")[i % 3]}, "")],
)
def test_it_asks_about_ids_that_cross_a_guessed_group_or_a_fixed_split(side, other):
    rows = posts(label=gold, chart=lambda i: f"M10{i // 3}", **side)
    with pytest.raises(InputError, match=f"--column group=chart.*--column group={other}`"):
        draft(rows)
    assert draft(rows, group=other)["columns"]["group"] == other
