"""A head for each speaker, and one for both: each is predicted, counted and scored on its own role's segments alone."""

import random
from pathlib import Path
from statistics import mean

import pytest
from sklearn.metrics import cohen_kappa_score, confusion_matrix, f1_score, roc_auc_score

import bench
from bench import InputError
from bench.data.tables.corrections import checked_units
from support import read_csv, write, write_csv

TASK = """name = "talks"
file = "t.csv"
{}
[heads.act]
role = "coach"
one_of = ["question", "advice", "other"]
[heads.talk]
role = "pupil"
one_of = ["change", "other"]
[heads.topic]
any_of = ["drink", "smoke"]
"""
HEADER = ["document", "role", "text", "act", "talk", "topic"]
ROLES = {"act": "coach", "talk": "pupil"}
CLASSES = {"act": ["question", "advice", "other"], "talk": ["change", "other"]}
CUES = {"question": "why", "advice": "should", "change": "quit", "other": "well", "drink": "beer", "smoke": "pipe"}


def turns(count, seed, prefix, weights=(3, 1, 2)):
    """Each talk has six turns of a coach and three of a pupil. One turn in eight has another class's cue."""
    draw, rows = random.Random(seed), []
    for i, turn in ((i, turn) for i in range(count) for turn in range(9)):
        head = "talk" if turn % 3 == 1 else "act"
        (gold,) = draw.choices(CLASSES[head], weights[: len(CLASSES[head])])
        cue = CUES[gold if draw.random() > 0.125 else draw.choice(CLASSES[head])]
        topics = [topic for topic in ("drink", "smoke") if draw.random() < 0.3]
        text = " ".join([cue, cue, *map(CUES.get, topics), f"{prefix}{i}x{turn}"])
        answers = gold * (head == "act"), gold * (head == "talk"), ";".join(topics) or "none"
        rows.append([f"{prefix}{i}", ROLES[head], text, *answers])
    return rows


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A folder with the task, and the records, models and test predictions of `tfidf`."""
    folder = tmp_path_factory.mktemp("talks")
    write_csv(folder / "t.csv", [HEADER, *turns(30, 0, "t")])
    task = write(folder / "task.toml", TASK.format(""))
    bench.run("tfidf", task, results=folder / "results", save=folder / "models", predictions=folder / "out")
    return folder


def out_of_fold(study):
    """Each turn of the task, with its row of out-of-fold predictions."""
    said = {(r["document"], int(r["segment"])): r for path in study.glob("out/**/*.csv") for r in read_csv(path)}
    return [(row, said[row["document"], i % 9]) for i, row in enumerate(read_csv(study / "t.csv"))]


def sides(study, head):
    return list(zip(*((row[head], said[head]) for row, said in out_of_fold(study) if row[head]), strict=True))


def test_predict_fills_a_heads_columns_on_its_roles_rows_and_gives_its_rates_first(study):
    rows = turns(60, 1, "c", weights=(1, 3, 1))
    write_csv("cohort.csv", [HEADER[:3], *(row[:3] for row in rows)])
    result = bench.predict(study / "models/tfidf", "cohort.csv", out="out.csv")
    written = read_csv("out.csv")
    assert list(written[0])[:7] == ["document", "segment", "act", "talk", "topic", "topic.no_code", "p(act.question)"]
    for head, role in ROLES.items():
        for row, said in zip(rows, written, strict=True):
            chances = [said[f"p({head}.{name})"] for name in CLASSES[head]]
            if row[1] == role:
                assert (said[head] in CLASSES[head], sum(map(float, chances))) == (True, pytest.approx(1, abs=1e-4))
            else:
                assert {said[head], *chances} == {""}
    assert [rate["segments"] for rate in result["rates"]] == [360] * 3 + [180] * 2 + [540] * 2
    for rate in result["rates"]:
        head, name = rate["name"].split(".")
        truth = mean(name in cell for row in rows if (cell := row[HEADER.index(head)]))
        assert rate["count"] == sum(name in said[head] for said in written)
        assert rate["corrected_low"] < truth < rate["corrected_high"] < rate["corrected_low"] + 0.5
    short, long = str(result), str(bench.predict(study / "models/tfidf", "cohort.csv", verbose=True))
    assert short.splitlines()[2] == long.splitlines()[2] == "Rates: segments with each code"
    for more in ("Documents with a code", "That assumes"):
        assert (more in short, more in long) == (False, True)


def test_a_document_without_a_heads_role_counts_in_none_of_its_shares(study):
    rows = [row for row in turns(20, 1, "c") if row[1] == "coach" or len(row[0]) == 2]
    write_csv("cohort.csv", [HEADER, *rows])
    result = bench.predict(study / "models/tfidf", "cohort.csv", recall=0.8, of="change")
    assert {(row["head"], row["documents"]) for row in result["summary"]} == {("act", 20), ("talk", 10), ("topic", 20)}
    assert (result["screening"][0]["of"], result["screening"][0]["documents"]) == ("talk.change", 10)
    assert "The role 'pupil' is absent from 10 documents" in str(result)
    coach = bench.predict(study / "models/tfidf", "cohort.csv", where={"role": ["coach"]})
    assert {(rate["head"], rate["segments"]) for rate in coach["rates"]} == {("act", 120), ("topic", 120)}
    with pytest.raises(InputError, match=r"ambiguous.*act\.other or .*talk\.other"):
        bench.predict(study / "models/tfidf", "cohort.csv", recall=0.8, of="other")


def test_random_gold_on_one_head_corrects_that_head_alone(study):
    write_csv("cohort.csv", [HEADER, *([*row[:3], row[3] * (len(row[0]) == 2), "", ""] for row in turns(40, 1, "c"))])
    rates = bench.predict(study / "models/tfidf", "cohort.csv", random_gold="act")["rates"]
    expected = {("act", "PPI++", 60), ("talk", "adjusted counts", 0), ("topic", "adjusted counts", 0)}
    assert {(rate["head"], rate["correction"], rate["gold"]) for rate in rates} == expected


def test_random_gold_is_that_of_the_head_with_its_columns_name_also_beside_labels():
    write_csv("t.csv", [[*HEADER, "label"], *([*row, "ab"[int(row[0][1:]) % 2]] for row in turns(10, 0, "t"))])
    bench.run("tfidf", write("task.toml", TASK.format('labels = ["a", "b"]')), seeds=[0], save="models")
    write_csv("cohort.csv", [HEADER, *([*row[:3], row[3] * (len(row[0]) == 2), "", ""] for row in turns(20, 1, "c"))])
    rates = bench.predict("models/tfidf", "cohort.csv", random_gold="act")["rates"]
    assert {(rate["head"], rate["gold"]) for rate in rates} == {("act", 60), ("talk", 0), ("topic", 0)}


def test_score_and_metric_agree_with_scikit_learn_on_each_head(study):
    task = study / "task.toml"
    scored = bench.score(task, sorted(study.glob("out/**/*.csv")))
    for head in ROLES:
        gold, said = sides(study, head)
        assert scored["metrics"][f"{head}.macro_f1"] == pytest.approx(f1_score(gold, said, average="macro"))
        assert scored["confusion"][head] == confusion_matrix(gold, said, labels=CLASSES[head]).tolist()
    for head in (*ROLES, "topic"):
        gold, said = sides(study, head)
        scores = bench.metric(task, on=head).compute(predictions=said, references=gold)
        scores = {name: value for name, value in scores.items() if "no_code" not in name}
        assert f"{head}.micro_f1" in scores
        assert scores == pytest.approx({name: scored["metrics"][name] for name in scores})
    seeds = [[row for row in read_csv(path) if row["talk"]] for path in study.glob("out/**/*.csv")]
    truth = {(said["document"], said["segment"]): row["talk"] == "change" for row, said in out_of_fold(study)}
    areas = (
        roc_auc_score([truth[r["document"], r["segment"]] for r in rows], [float(r["p(talk.change)"]) for r in rows])
        for rows in seeds
    )
    assert scored["metrics"]["talk.auroc"] == pytest.approx(mean(areas), abs=1e-3)
    with pytest.raises(InputError, match="act, talk, topic"):
        bench.metric(task, on="codes")


def test_score_counts_an_empty_class_as_a_miss_and_refuses_one_on_another_role(study):
    def scored(change):
        rows = [[row[0], i % 9, *row[3:]] for i, row in enumerate(turns(30, 0, "t"))]
        write_csv("p.csv", [["document", "segment", *HEADER[3:]], [*rows[0][:2], *change, rows[0][4]], *rows[1:]])
        return bench.score(study / "task.toml", "p.csv")

    result = scored(["", ""])
    assert result["coverage"] == pytest.approx(269 / 270)
    assert [result["metrics"][f"{head}.micro_recall"] for head in ROLES] == pytest.approx([179 / 180, 1])
    with pytest.raises(InputError, match="row 2: this segment's role is not 'pupil'"):
        scored(["question", "change"])
    with pytest.raises(InputError, match=r"unknown vote of these predictions.*--value"):
        scored(["change", ""])


def test_errors_has_each_heads_confusion_matrix(study):
    result = bench.errors("tfidf", study / "task.toml", split="test", results=study / "results", text=1)
    expected = {head: confusion_matrix(*sides(study, head), labels=CLASSES[head]).tolist() for head in ROLES}
    assert (result["confusion"], result["risk"], len(result["examples"])) == (expected, None, 1)
    assert "Confusion matrix of talk" in str(result)
    assert all(row["gold"].split(".")[0] == row["predicted"].split(".")[0] for row in result["code_confusions"][:3])


def test_suspects_of_every_head_come_back_as_corrections(study):
    listed = bench.errors("tfidf", study / "task.toml", suspect=50, out="check.csv", results=study / "results")
    rows = {(row["document"], i % 9): row for i, row in enumerate(read_csv(study / "t.csv"))}
    suspects = [(one["head"], rows[one["document"], one["segment"]]) for one in listed["suspects"]]
    assert {head for head, _ in suspects[:10]} == {"act", "talk"}
    assert all(CUES[row[head]] not in row["text"] for head, row in suspects[:10])
    sheet, place = read_csv("check.csv"), [head for head, _ in suspects].index("talk")
    sheet[place]["talk"] = next(name for name in CLASSES["talk"] if name != sheet[place]["gold so far"])
    write_csv("check.csv", [list(sheet[0]), *(row.values() for row in sheet)])
    write("t.csv", (study / "t.csv").read_text())
    corpus = bench.load_corpus(write("task.toml", TASK.format('corrections_file = "check.csv"')))
    assert [document.id for document in corpus.documents if document.corrected] == [suspects[place][1]["document"]]


def test_a_sheet_of_suspects_names_each_rows_head_where_heads_share_a_column():
    write_csv("t.csv", [[*HEADER[:3], "code", "topic"], *([*r[:3], r[3] + r[4], r[5]] for r in turns(10, 0, "t"))])
    declared = TASK.replace("one_of", 'column = "code"\none_of')
    bench.run("tfidf", task := write("task.toml", declared.format("")), seeds=[0])
    suspects, sheet = bench.errors("tfidf", task, suspect=1, out="check.csv")["suspects"], read_csv("check.csv")
    assert list(sheet[0])[-3:] == ["act", "talk", "topic"]
    assert sheet[0]["to check"] == suspects[0]["head"]
    corpus = bench.load_corpus(write("task.toml", declared.format('corrections_file = "check.csv"')))
    checked = checked_units(corpus.documents, [Path("check.csv")], corpus.task.schema, corpus.task.sheet_columns)
    assert [head.name for head in checked if checked[head]] == [suspects[0]["head"]]


def test_agreement_with_a_model_is_on_each_heads_own_segments(study):
    pairs = {
        pair["output"]: pair for pair in bench.agree(study / "task.toml", "tfidf", results=study / "results")["pairs"]
    }
    assert {name: pair["units"] for name, pair in pairs.items()} == {
        **{"act": 180, "talk": 90},
        **{"topic.drink": 270, "topic.smoke": 270},
    }
    for head in ROLES:
        assert pairs[head]["kappa"] == pytest.approx(cohen_kappa_score(*sides(study, head)))


def test_one_speakers_classes_do_not_count_as_agreed_absent_for_the_other():
    """Each rater gives each class half the time, and they agree on 60%: kappa is 0.2 on either speaker's turns."""
    pairs = [(0, 0)] * 3 + [(1, 1)] * 3 + [(0, 1), (1, 0)] * 2
    speakers = {"coach": ("question", "advice"), "pupil": ("change", "sustain")}
    rows = [[i, role, "So.", names[a], names[b]] for i, (a, b) in enumerate(pairs) for role, names in speakers.items()]
    write_csv("t.csv", [["document", "role", "text", "code", "second"], *rows])
    heads = (f'[heads.{r}]\nrole = "{r}"\none_of = {list(names)}\ncolumn = "code"\n' for r, names in speakers.items())
    task = write("task.toml", f'name = "t"\nfile = "t.csv"\nlabellers.second.column = "second"\n{"".join(heads)}')
    kappas = [(pair["output"], pair["units"], pair["kappa"]) for pair in bench.agree(task)["pairs"]]
    assert kappas == [("coach", 10, pytest.approx(0.2)), ("pupil", 10, pytest.approx(0.2))]


def test_a_card_names_each_head_with_its_role_and_scores_it(study):
    card = Path(study, "models/tfidf/MODEL_CARD.md").read_text()
    assert "each segment of the role pupil one of change and other, and gives each segment any of drink and" in card
    recall = mean(said == gold for gold, said in zip(*sides(study, "talk"), strict=True) if gold == "change")
    assert (
        next(line for line in card.splitlines() if "talk.change |" in line).split("|")[3].split()[0] == f"{recall:.3f}"
    )
