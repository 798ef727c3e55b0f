"""Heads that task.toml declares are read from every kind of table."""

from pathlib import Path

import pytest
from sklearn.metrics import cohen_kappa_score

import bench
from bench import InputError
from support import write, write_csv

HEADS = """
[heads.act]
role = "Helper"
one_of = ["question", "input", "other"]
column = "behaviour"
[heads.talk]
role = "client"
one_of = ["change", "other"]
column = "behaviour"
[heads.topic]
any_of = ["drink", "smoke"]
"""
HEADER = ["document", "role", "text", "behaviour", "topic"]
TURNS = [
    ["helper", "How much?", "question", "drink"],
    ["client", "I will stop.", "change", "drink;smoke"],
    ["helper", "I see.", "other", "none"],
    ["client", "Rain again.", "other", "none"],
    ["nurse", "Tea?", "n/a", "drink"],
]
GOLD = {
    "act": ["question", "other"],
    "talk": ["change", "other"],
    "topic": [{"drink"}, {"drink", "smoke"}, set(), set(), {"drink"}],
}


def table(turns=TURNS, header=HEADER):
    rows = ([f"d{i}", role, f"{text} {i}", *cells] for i in range(6) for role, text, *cells in turns)
    write_csv("t.csv", [header, *rows])


def task(keys="", heads=HEADS):
    return write("task.toml", f'name = "own"\nfile = "t.csv"\n{keys}\n{heads}')


def gold(corpus, documents=None):
    """Each head's gold in the first document."""
    first = (documents or corpus.documents)[:1]
    return {head.name: list(map(head.answer, head.units(first))) for head in corpus.task.schema.heads}


def votes(corpus, voter):
    first = corpus.documents[:1]
    cast = {head.name: [head.votes(unit).get(voter) for unit in head.units(first)] for head in corpus.task.schema.heads}
    return {name: answers for name, answers in cast.items() if any(answers)}


def test_heads_of_different_roles_share_a_column():
    table()
    corpus = bench.load_corpus(task())
    assert (gold(corpus), corpus.task.schema.metric) == (GOLD, "act.macro_f1")
    first = corpus.to_dataset()[0]
    assert (first["act"], first["talk"], first["topic"]) == ("question", None, ["drink"])


def test_each_head_may_have_its_own_column_a_column_for_each_expert_or_one_for_each_code():
    turns = []
    for role, text, answer, topics in TURNS:
        experts = [answer, answer, "input"] if role == "helper" else ["", "", ""]
        turns.append([role, text, *experts, answer * (role == "client"), "drink" in topics, "smoke" in topics])
    table(turns, ["document", "role", "text", "ann", "bo", "cy", "talk", "drink", "smoke"])
    heads = HEADS.replace('"behaviour"', '["ann", "bo", "cy"]', 1).replace('column = "behaviour"', "")
    corpus = bench.load_corpus(task("code_columns = true", heads))
    assert gold(corpus) == GOLD
    assert gold(corpus, corpus.experts["cy"])["act"] == ["input", "input"]


@pytest.mark.parametrize("shared", [True, False])
def test_a_sheet_gives_gold_and_a_later_one_corrects_it(shared):
    table([turn[:2] for turn in TURNS], HEADER[:3])
    names = ["behaviour"] if shared else ["act", "talk"]

    def cells(role, answer):
        return [answer] if shared else [answer * (role == "helper"), answer * (role == "client")]

    rows = [[f"d{i}", n, i % 5, c, *cells(r, b)] for i in range(6) for n, (r, _, b, c) in enumerate(TURNS)]
    write_csv("s.csv", [["document", "segment", "fold", "topic", *names], *rows])
    assert gold(bench.load_corpus(task('gold_files = ["s.csv"]'))) == GOLD
    corrections = [["d0", 0, "question", *cells("helper", "act.input")], ["d0", 1, "change", *cells("client", "")]]
    write_csv("c.csv", [["document", "segment", "gold so far", *names], *corrections])
    corpus = bench.load_corpus(task('gold_files = ["s.csv"]\ncorrections_file = "c.csv"'))
    assert (gold(corpus), corpus.documents[0].corrected) == ({**GOLD, "act": ["input", "other"]}, 1)
    write("c.csv", Path("c.csv").read_text().replace("change", "other"))
    with pytest.raises(InputError, match=r"not the task's gold in 1 row \(3\)"):
        bench.load_corpus("task.toml")


def test_labellers_vote_in_columns_files_and_rules():
    table([[*turn, turn[2].replace("question", "Q"), turn[3]] for turn in TURNS], [*HEADER, "gpt", "tags"])
    write_csv("a.csv", [["document", "segment", "act", "topic"], ["d0", 0, "input", "none"], ["d0", 1, "", "smoke"]])
    write_csv("b.csv", [["document", "segment", "labeller", "vote"], ["d0", 2, "w", "other"], ["d0", 3, "w", "change"]])
    labellers = """[labellers]
gpt = { column = "gpt", values = { Q = "act.question" } }
tags = { column = "tags", on = "topic" }
llm = { file = "a.csv" }
stop = { keywords = ["stop", "much"], code = "Change" }
see = { keywords = ["see", "rain"], code = "act.other" }"""
    corpus = bench.load_corpus(task('votes_file = "b.csv"', HEADS + labellers))
    assert votes(corpus, "gpt") == {"act": GOLD["act"], "talk": GOLD["talk"]}
    assert votes(corpus, "tags") == {"topic": GOLD["topic"]}
    assert votes(corpus, "llm") == {"act": ["input", None], "topic": [set(), {"smoke"}, None, None, None]}
    assert votes(corpus, "w") == {"act": [None, "other"], "talk": [None, "change"]}
    assert (votes(corpus, "stop"), votes(corpus, "see")) == ({"talk": ["change", None]}, {"act": [None, "other"]})


def test_the_codebook_names_a_class_alone_or_with_its_head():
    table()
    corpus = bench.load_corpus(task(heads=HEADS + '[codebook]\nQuestion = "Asks."\ntalk.other = "The rest."'))
    assert corpus.task.codebook == {"act.question": "Asks.", "talk.other": "The rest."}


def test_a_cohorts_random_gold_is_read_on_each_roles_head():
    from bench.data.tables.cohort_roles import Roles
    from bench.data.tables.cohorts import Request, read_cohort
    from bench.data.tables.dialects import Dialect

    table()
    corpus = bench.load_corpus(task())
    schema, roles = corpus.task.schema, Roles.checked(corpus.task.schema, corpus.roles, {}, ())
    for column, names in (("behaviour", ["act", "talk"]), ("topic", ["topic"])):
        cohort = read_cohort(Path("t.csv"), schema, Dialect(), Request(roles, gold=column), {}, {})
        read = {name: answers for name, answers in gold(corpus, cohort.documents).items() if any(answers)}
        assert read == {name: GOLD[name] for name in names}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("any_of", "anyof", r"\[heads.topic\]: Unknown key 'anyof'. Did you mean 'any_of'"),
        ("any_of", 'one_of = ["a", "b"]\nany_of', r"\[heads.topic\]: list its classes under `one_of`"),
        ('any_of = ["drink", "smoke"]', "", r"\[heads.topic\]: list its classes"),
        ('["drink", "smoke"]', '"drink"', r"\[heads.topic\]: write it as in"),
        ('["change", "other"]', '["change"]', "`talk` has 1 class"),
        ("any_of", "gold_files = []\nany_of", r"`gold_files` stands under \[heads.topic\]"),
        ("[heads.topic]", "[heads.text]", "'text' cannot name a head"),
        ("[heads.topic]", "[heads.label]", "'label' cannot name a head"),
        ("[heads.act]", 'coded_role = "client"\n[heads.act]', "give each head its own `role`"),
        ('role = "client"', "", "'act' and 'talk' both read the column 'behaviour'"),
        ('"client"', '"patient"', "no row has the coded role 'patient'"),
        ('"behaviour"', '"conduct"', r"no column 'conduct'. Fix `column` under \[heads.act\]"),
        ("[heads.topic]", "[heads.theme]", r'no column \'theme\'.*`column = "ITS_NAME"` under `\[heads.theme\]`'),
        ("[heads.act]", '[codebook]\nother = "x"\n[heads.act]', "Write act.other or talk.other"),
        ("[heads.act]", '[labellers]\nk = { keywords = "a", code = "other" }\n[heads.act]', "Write act.other or"),
        ("[heads.act]", '[labellers]\nk = { column = "topic" }\n[heads.act]', 'give it `on = "topic"`'),
        ("[heads.act]", '[labellers]\nk = { column = "topic", on = "theme" }\n[heads.act]', "the name of a head"),
    ],
)
def test_a_mistake_in_a_heads_table_is_named(old, new, message):
    table()
    with pytest.raises(InputError, match=message):
        bench.load_corpus(task(heads=HEADS.replace(old, new)))


@pytest.mark.parametrize(
    ("turn", "cell", "message"),
    [
        (0, "change", "row 2: unknown act class 'change'. Use one of: question, input, other"),
        (0, "question;input", "row 2: unknown act class"),
        (1, "none", "row 3: 'none' is no talk class"),
        (4, "question", "row 6: 'behaviour' has an answer, but only the role 'helper'"),
    ],
)
def test_a_cell_that_does_not_fit_its_rows_head_is_refused(turn, cell, message):
    table([[*cells[:2], cell, cells[3]] if i == turn else cells for i, cells in enumerate(TURNS)])
    with pytest.raises(InputError, match=message):
        bench.load_corpus(task())


def test_agreement_on_a_head_counts_only_its_roles_turns():
    """As one list of codes, each speaker's codes would count as absent, and agreed on, for the other."""
    pairs = {"helper": ["qq", "qr", "rr", "rr", "rq", "qq"], "client": ["cc", "ss", "cs", "ss", "ss", "cc"]}
    table([[role, f"turn {i}", *pair] for role in pairs for i, pair in enumerate(pairs[role])], [*HEADER[:4], "second"])
    heads = "".join(
        f'[heads.{role}]\nrole = "{role}"\none_of = {sorted(set("".join(cells)))}\ncolumn = "behaviour"\n'
        for role, cells in pairs.items()
    )
    agreement = bench.agree(task(heads=heads + '[labellers]\nsecond = { column = "second" }'))
    kappas = {pair["output"]: pair["kappa"] for pair in agreement["pairs"]}
    assert kappas == pytest.approx({role: cohen_kappa_score(*zip(*pairs[role], strict=True)) for role in pairs})


@pytest.mark.parametrize("keys", ['gold_files = ["a.csv"]', 'corrections_file = "a.csv"', 'votes_file = "a.csv"'])
def test_a_column_that_narrowly_misses_a_heads_name_is_not_left_unread(keys):
    table()
    write_csv("a.csv", [["document", "segment", "labeller", "act", "topics"], ["d0", 0, "w", "question", "drink"]])
    with pytest.raises(InputError, match=r"a\.csv: the column 'topics' may be meant as 'topic'"):
        bench.load_corpus(task(keys))
