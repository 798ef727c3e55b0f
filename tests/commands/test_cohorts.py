"""Cohorts that would give a wrong number: each gets the right one, none, or an error that names the flag."""

import random
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from safetensors.numpy import load_file, save_file

import bench
from bench import InputError
from bench.records.manifest import read_manifest
from bench.records.model_folder import checksums
from support import write, write_csv

NOUNS = [f"{first}{second}" for first in ("sun", "oak", "pea", "ink", "elm") for second in range(40)]
TURNS = ["document", "role", "text", "codes"]


def post(draw, high):
    cue = ("bleak", "sunny")[high == (draw.random() < 0.1)]
    return " ".join([cue, cue, *draw.sample(NOUNS, 3)])


def posts(count, highs, seed, prefix="c"):
    draw = random.Random(seed)
    return [[f"{prefix}{i}", post(draw, i < highs), ("low", "high")[i < highs]] for i in range(count)]


def talks(count, questions, seed, prefix="c"):
    """Each has ten turns of a coach, of which `questions` are questions, and ten of a pupil."""
    draw, rows = random.Random(seed), []
    for i in range(count):
        for turn in draw.sample(range(10), 10):
            opening, codes = ("why did", "question") if turn < questions else ("try this", "none")
            rows.append([f"{prefix}{i}", "coach", f"{opening} {draw.choice(NOUNS)}", codes])
            rows.append([f"{prefix}{i}", "pupil", f"my own {draw.choice(NOUNS)}", ""])
    return rows


def saved(folder, keys, rows, method="tfidf", **options):
    write_csv(folder / "train.csv", rows)
    task = write(folder / "task.toml", f'name = "made_up"\nfile = "train.csv"\n{keys}')
    bench.run(method, task, save=folder / "models", results=folder / "results", **options)
    return folder / "models" / method


def labelled(model, rows, header=("document", "text", "gold"), **options):
    write_csv("cohort.csv", [header, *rows])
    return bench.predict(model, "cohort.csv", **options)


def high(result):
    return {row["cohort"]: row for row in result["summary"] if row["name"] == "high"}


TRAINING = posts(150, 60, 0, "t")
LABELS, CODES = 'labels = ["low", "high"]\n', 'codes = ["question"]\ncoded_role = "coach"\n'


@pytest.fixture(scope="module")
def of_posts(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("posts"), LABELS, [["document", "text", "label"], *TRAINING])


@pytest.fixture(scope="module")
def of_talks(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("talks"), CODES, [TURNS, *talks(10, 4, 0, "t")])


def test_arms_that_differ_by_twenty_points_are_told_apart_although_their_rates_overlap(of_talks):
    rows = [[*row, arm] for arm, questions in (("a", 6), ("b", 4)) for row in talks(40, questions, questions, arm)]
    result = labelled(of_talks, rows, [*TURNS, "arm"], by="arm")
    (_, first, second), (gap,) = result["rates"], result["rate_differences"]
    assert first["corrected_low"] < second["corrected_high"]
    assert gap["corrected_difference"] == pytest.approx(0.2, abs=0.01)
    assert 0.1 < gap["corrected_low"] < gap["corrected_high"] < 0.3


def test_shares_of_labels_are_compared_too(of_posts):
    rows = [[*row, arm] for arm, highs in (("a", 165), ("b", 105)) for row in posts(300, highs, highs, arm)]
    result = labelled(of_posts, rows, ["document", "text", "gold", "arm"], by="arm")
    _, gap = result["share_differences"]
    assert (gap["name"], gap["first"], gap["second"]) == ("high", "a", "b")
    assert 0.05 < gap["corrected_low"] < 0.2 < gap["corrected_high"] < 0.4


@pytest.mark.parametrize("drawn", ["by class", "by doubt", "at random"])
def test_gold_that_was_not_drawn_at_random_is_declined(of_posts, drawn):
    rows, draw = posts(600, 60, 1), random.Random(0)
    said = labelled(of_posts, rows)["predictions"]
    sample = {
        "by class": [
            one for name in ("low", "high") for one in draw.sample([p for p in said if p["label"] == name], 30)
        ],
        "by doubt": sorted(said, key=lambda one: abs(one["p(label.high)"] - 0.5))[:60],
        "at random": draw.sample(said, 60),
    }[drawn]
    ids = {one["document"] for one in sample}
    rows = [[name, text, gold * (name in ids)] for name, text, gold in rows]
    share = high(labelled(of_posts, rows, random_gold="gold"))["all"]
    if drawn == "at random":
        assert share["corrected_low"] < 0.1 < share["corrected_high"]
    else:
        assert (share["corrected_share"], "their predictions differ" in share["why_not"]) == (None, True)


def test_each_row_says_whether_its_site_has_gold_and_one_sites_gold_does_not_stand_for_all(of_talks):
    rows = [[*row[:3], row[3] * (row[0] < "a3"), site] for site in "ab" for row in talks(30, 3, 1, site)]
    result = labelled(of_talks, rows, [*TURNS, "site"], by="site", random_gold="codes")
    whole, first, second = result["rates"]
    assert [(row["gold"], row["correction"]) for row in (first, second)] == [(230, "PPI++"), (0, "adjusted counts")]
    assert (whole["corrected_share"], "spread unevenly" in whole["why_not"]) == (None, True)
    assert any(line.startswith("b ") and "no gold: adjusted counts" in line for line in str(result).splitlines())


@pytest.mark.parametrize("form", ["as it is", "with other ids", "among as many others", "as the gold of a larger one"])
def test_the_training_table_gets_no_corrected_share(of_posts, form):
    others = [[name, text, ""] for name, text, _ in posts(150, 60, 1)]
    rows = {
        "as it is": TRAINING,
        "with other ids": [[f"x{name}", text.upper(), gold] for name, text, gold in reversed(TRAINING)],
    }.get(form, TRAINING + others)
    share = high(labelled(of_posts, rows, random_gold="gold" if "gold" in form else None))["all"]
    assert (share["corrected_share"], "has learnt from" in share["why_not"]) == (None, True)


def test_a_few_training_documents_are_left_out_of_the_correction_and_widen_it(of_posts):
    rows = posts(180, 36, 1)
    new, mixed = (high(labelled(of_posts, cohort))["all"] for cohort in (rows, rows + TRAINING[:20]))
    assert mixed["corrected_share"] == pytest.approx(new["corrected_share"])
    assert mixed["corrected_high"] == pytest.approx(0.9 * new["corrected_high"] + 0.1)


def test_a_model_of_format_3_opens_and_still_knows_its_table_and_a_third_speaker(tmp_path):
    rows = talks(10, 4, 0)
    rows = [[name, role, text + " so" * int(name[1:]), codes] for name, role, text, codes in rows]
    model = saved(tmp_path, CODES, [TURNS, *rows])
    today = labelled(model, rows, TURNS)["predictions"]
    for folder in model.glob("seed-*"):
        tables = load_file(folder / "held_out.safetensors")
        save_file(
            {n: t for n, t in tables.items() if n not in ("seen", "role_weights")}, folder / "held_out.safetensors"
        )
        old = {"format": 3, "roles": None, "has_people": None, "checksums": checksums(folder)}
        read_manifest(folder).model_copy(update=old).write(folder)
    result = labelled(model, rows, TURNS)
    assert (result["predictions"], "has learnt from" in result["rates"][0]["why_not"]) == (today, True)
    with pytest.raises(InputError, match="row 202: the model has not met"):
        labelled(model, [*rows, ["c0", "guest", "hello", ""]], TURNS)


def test_where_keeps_whole_documents_by_a_value_on_their_first_row(of_posts):
    rows = [row for i in range(10) for row in ([i, "hello", "ab"[i % 2]], [i, ("bleak", "sunny")[i % 2], ""])]
    kept, split = (
        labelled(of_posts, rows, ["document", "text", "site"], **how)
        for how in ({"where": {"site": ["a"]}}, {"by": "site"})
    )
    assert [(share["count"], share["documents"]) for share in (high(kept)["all"], high(split)["a"])] == [(5, 5)] * 2


def test_where_filters_after_predicting_so_segments_keep_their_numbers_and_context(tmp_path, encoder):
    settings = {"epochs": 1, "min_epoch_steps": 2, "context_layers": 1}
    model = saved(tmp_path, CODES, [TURNS, *talks(10, 4, 0)], "baseline", seeds=0, encoder=encoder, settings=settings)
    rows = [[*row, ("early", "late")[i % 20 > 5]] for i, row in enumerate(talks(2, 3, 1))]
    whole, coach, early = (
        labelled(model, rows, [*TURNS, "phase"], where=where)
        for where in ({}, {"role": ["coach"]}, {"phase": ["early"]})
    )
    assert (coach["predictions"], coach["rates"]) == (whole["predictions"], whole["rates"])
    assert [row["segment"] for row in early["predictions"]] == [0, 2, 4] * 2
    assert early["predictions"] == [row for row in whole["predictions"] if row["segment"] < 6]


def test_a_sites_spellings_are_one_value(of_posts):
    sites = ["North", "north.", "\uff4eorth", "2", "2.0", "2.5"]
    result = labelled(
        of_posts, [[i, "sunny", site] for i, site in enumerate(sites)], ["document", "text", "site"], by="site"
    )
    assert {site: share["documents"] for site, share in high(result).items()} == {"North": 3, "2": 2, "2.5": 1}


def test_a_documents_code_counts_only_under_the_value_of_its_own_segment(of_talks):
    rows = [
        [i, "coach", text, "", phase] for i in range(4) for text, phase in (("why did", "early"), ("try this", "late"))
    ]
    result = labelled(of_talks, rows, [*TURNS, "phase"], by="phase")
    assert [(row["cohort"], row["count"]) for row in result["summary"]] == [("early", 4), ("late", 0)]


def test_a_speaker_that_the_model_has_not_met_is_refused_until_a_flag_maps_or_drops_it(of_talks, cli):
    rows = [
        [name, "Zqx" if i % 20 == 18 else role, text, ""] for i, (name, role, text, _) in enumerate(talks(10, 4, 1))
    ]
    write_csv("cohort.csv", [TURNS, *rows])
    refusal = cli("predict", of_talks, "cohort.csv").err
    assert ["row 20" in refusal, "10 such rows" in refusal, "--role" in refusal, "zqx" not in refusal.lower()] == [
        True
    ] * 4
    mapped, others, dropped = (
        cli("predict", of_talks, "cohort.csv", "--json", *flag).json["rates"][0]
        for flag in (["--role", "zqx=Coach"], ["--role", "*=coach"], ["--drop-role", "zqx"])
    )
    assert (mapped["count"], mapped["segments"], dropped["segments"], others) == (40, 100, 90, mapped)
    assert "no role 'trainer'" in cli("predict", of_talks, "cohort.csv", "--role", "zqx=trainer").err


@pytest.mark.parametrize("count", [0, 4, 10])
def test_transcripts_with_swapped_speakers_are_counted(of_talks, count):
    other = {"coach": "pupil", "pupil": "coach"}
    rows = [[name, other[role] if int(name[1:]) < count else role, text, ""] for name, role, text, _ in talks(10, 7, 1)]
    warnings = labelled(of_talks, rows, TURNS)["warnings"]
    assert [f"swapped in {count} of 10 documents" in warning for warning in warnings] == [True] * (count > 0)


@pytest.mark.parametrize(
    ("no_code", "not_coded", "message"),
    [("", "", "is empty in 70 rows"), ("[]", "[]", "empty list"), ("none", "None", "None")],
)
def test_gold_that_does_not_tell_no_code_from_not_coded_is_refused(of_talks, no_code, not_coded, message):
    def gold(no_code, not_coded):
        cells = {"none": no_code, "question": "question"}
        return [
            [name, role, text, codes and (cells[codes] if int(name[1:]) < 10 else not_coded)]
            for name, role, text, codes in talks(40, 3, 1)
        ]

    with pytest.raises(InputError, match=message):
        labelled(of_talks, gold(no_code, not_coded), TURNS, random_gold="codes")
    (rate,) = labelled(of_talks, gold("none", ""), TURNS, random_gold="codes")["rates"]
    assert (rate["correction"], rate["corrected_share"]) == ("PPI++", pytest.approx(0.3, abs=0.005))


def test_a_surveys_row_of_questions_is_skipped_and_a_row_of_data_never_is(tmp_path):
    header, questions, rows = ["document", "text", "label"], ["Response", "How was zqx?", "Mood"], posts(5, 2, 1)
    model = saved(tmp_path, f"{LABELS}first_row = 3", [header, questions, *TRAINING[30:90]], seeds=0)
    assert "zqx" not in (model / "seed-0/model.json").read_text()
    for cohort, flags in (([questions, *rows], {}), (rows, {"first_row": 2})):
        said = labelled(model, cohort, header, **flags)["predictions"]
        assert [row["document"] for row in said] == [row[0] for row in rows]
    with pytest.raises(InputError, match="--first-row 2"):
        labelled(model, rows, header)
    assert len(bench.predict(model, pd.DataFrame(rows, columns=header))["predictions"]) == 5
    with pytest.raises(InputError, match="second header"):
        bench.predict(model, pd.DataFrame([questions, *rows], columns=header))


def test_a_model_remembers_unread_columns_and_asks_for_a_cohorts_sheet_and_encoding(tmp_path):
    def workbook(path, **sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in [["document", "text", "label", "group"], *([*row, "ab"[i % 2]] for i, row in enumerate(rows))]:
                sheet.append(row)
        book.save(path)
        return path

    workbook("train.xlsx", pilot=TRAINING[:3], main=TRAINING[30:90])
    keys = 'file = "train.xlsx"\nsheet = "main"\nencoding = "cp1252"\ncolumns = { group = "" }'
    bench.run("tfidf", write("task.toml", f'name = "t"\n{LABELS}{keys}'), seeds=0, save="models")
    cohort = workbook("cohort.xlsx", pilot=posts(2, 1, 1), main=posts(30, 9, 1))
    with pytest.raises(InputError, match=r"2 sheets hold such a table.*--sheet"):
        bench.predict("models/tfidf", cohort)
    assert len(bench.predict("models/tfidf", cohort, sheet="main")["predictions"]) == 30
    Path("cohort.csv").write_text("document,text\nZoë,bleak\n", encoding="cp1252")
    with pytest.raises(InputError, match="--encoding cp1252"):
        bench.predict("models/tfidf", "cohort.csv")
    assert bench.predict("models/tfidf", "cohort.csv", encoding="cp1252")["predictions"][0]["document"] == "Zoë"


def test_a_column_that_may_name_the_documents_or_people_is_asked_about(of_posts, of_talks, tmp_path):
    by_patient = [[*row, i % 8] for i, row in enumerate(posts(40, 9, 1))]
    with pytest.raises(InputError, match="--column group=patient"):
        labelled(of_posts, by_patient, ["document", "text", "gold", "patient"])
    header = ["session", *TURNS[1:]]
    with pytest.raises(InputError, match="--column document=session"):
        labelled(of_talks, talks(6, 3, 1), header)
    assert labelled(of_talks, talks(6, 3, 1), header, columns={"document": ""})["rates"][0]["documents"] == 60
    rows = [[*row, f"p{i % 20}"] for i, row in enumerate(TRAINING[30:90])]
    model = saved(tmp_path, LABELS, [["document", "text", "label", "group"], *rows], seeds=0)
    with pytest.raises(InputError, match="--column group=writer"):
        labelled(model, rows, ["document", "text", "gold", "writer"])


def test_a_model_of_people_stops_on_a_cohort_without_them_until_a_flag_says_who_wrote_what(tmp_path):
    rows = [[*row, f"p{i % 20}"] for i, row in enumerate(TRAINING[30:90])]
    model = saved(tmp_path, LABELS, [["document", "text", "label", "group"], *rows], seeds=0)
    rows = [[i, ("bleak bleak", "sunny sunny")[i % 2], ""] for i in range(100)]
    for last in ("note", "group"):
        with pytest.raises(InputError, match="`--column group=` if each document is another person's"):
            labelled(model, rows, ["document", "text", last])
    apart = high(labelled(model, rows, columns={"group": ""}))["all"]
    by_ten = high(labelled(model, [[*row[:2], row[0] % 10] for row in rows], ["document", "text", "group"]))["all"]
    assert (apart["low"], by_ten["low"] < 0.25) == (pytest.approx(0.404, abs=0.005), True)  # Wilson's, for 50 of 100


def test_documents_with_no_text_count_in_no_share(of_posts):
    result = labelled(of_posts, [*posts(10, 5, 1), *([i, "", ""] for i in range(10))])
    assert (len(result["predictions"]), high(result)["all"]["documents"]) == (20, 10)


def test_a_labeller_that_stopped_half_way_is_refused_and_one_that_abstains_as_usual_is_not(tmp_path):
    def voted(rows, every):
        return [[*row, row[2] * (i % every > 0)] for i, row in enumerate(rows)]

    header = ["document", "text", "label", "gpt"]
    declared = LABELS + 'confirmed = ["accurate_votes"]\nlabellers.gpt = { column = "gpt", values = { "" = "" } }'
    model = saved(tmp_path, declared, [header, *voted(TRAINING, 8)], "vote+alone")
    assert labelled(model, voted(posts(100, 30, 1), 8), header)["warnings"] == []
    with pytest.raises(InputError, match=r"50 of 100 documents have no vote.*--allow-unanswered"):
        labelled(model, voted(posts(100, 30, 1), 2), header)
    share = high(labelled(model, voted(posts(100, 30, 1), 2), header, allow_unanswered=True))["all"]
    assert (share["corrected_share"], "votes are missing" in share["why_not"]) == (None, True)
