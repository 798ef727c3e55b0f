import csv
import random
import re
from pathlib import Path

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from llm_server import completion, serving

import bench
from bench.data.tables.dialects import Dialect
from bench.data.tables.transcripts import opened
from bench.display.console import listening
from bench.exceptions import InputError
from bench.runs.options import Options
from bench.runs.session import Session

TALK = [
    ("a", ["What brings you here?", "Take your time."]),
    ("b", ["Here is the thing: I drink", "from 10:30 on."]),
    ("a", ["You drink & worry."]),
    ("b", ["Yes."]),
]
PIECES = [(who, piece) for who, pieces in TALK for piece in pieces]
PEOPLE, VOICES = {"a": "Host Laptop", "b": "guest's iPad (2)"}, {"a": "SPEAKER_00", "b": "SPEAKER_01"}
ROLES, LETTERS = {"a": "Therapist", "b": "Client"}, {"a": "T", "b": "C"}


def write(name, text, **keys):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text, **{"encoding": "utf-8", **keys})
    return Path(name)


def word(name, paragraphs=(), *tables):
    document = docx.Document()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    for rows in tables:
        for cells, row in zip(document.add_table(len(rows), len(rows[0])).rows, rows, strict=True):
            for cell, text in zip(cells.cells, row, strict=True):
                cell.text = text
    document.save(name)
    return Path(name)


def turns(path):
    return [(role, text) for _, _, role, text, *_ in opened(Path(path), Dialect()).rows]


def expected(names):
    return [(names[who].lower(), " ".join(pieces)) for who, pieces in TALK]


def each_piece(form, names):
    return "".join(form.format(i=i, who=names[who], text=text) for i, (who, text) in enumerate(PIECES, 1))


def each_turn(form, names, between=" "):
    return [form.format(i=i, who=names[who], text=between.join(said)) for i, (who, said) in enumerate(TALK, 1)]


VTT, SRT = "00:00:0{i}.000 --> 00:00:0{i}.900\n", "{i}\n00:00:0{i},000 --> 00:00:0{i},900\n"


@pytest.mark.parametrize(
    ("name", "top", "form", "names"),
    [
        ("zoom.vtt", "WEBVTT\n\n", "{i}\n" + VTT + "{who}: {text}\n\n", PEOPLE),
        ("teams.VTT", "\ufeffWEBVTT\n\nNOTE a: b\n\n", "x/{i}-0\n" + VTT + "<v {who}>{text}</v>\n\n", PEOPLE),
        ("whisperx.srt", "", SRT + "[{who}]: <i>{text}</i>\n\n", VOICES),
        ("whisperx.txt", "", "[{who}]: {text}\n", VOICES),
        ("zoom.txt", "", "[{who}] 10:02:0{i}\n{text}\n\n", PEOPLE),
        ("renamed.txt", "", SRT + "{who}: {text}\n\n", PEOPLE),
        ("otter.txt", "", "{who}  0:0{i}\n{text}\n\n", PEOPLE),
        ("word.txt", "Audio file\ns1.mp3\nTranscript\n", "00:00:0{i} {who}\n{text}\n", VOICES),
    ],
)
def test_softwares_pieces_of_one_speaker_make_one_turn(name, top, form, names):
    assert turns(write(name, top + each_piece(form, names), newline="\r\n")) == expected(names)


@pytest.mark.parametrize(
    ("top", "form", "between", "names"),
    [
        ("", "{who}: {text}", " ", ROLES),
        ("", "{who}:{text}\n", "\n   ", LETTERS),
        ("Session 4: intake\nTherapist: Dr. X\nClient: P07\n-----\n", "{who}:\t{text}", "\n\n", ROLES),
        ("Client: female, 34\nDate: 3 May\n\n", "[00:0{i}:00] {who}: {text}", " [00:09:00] ", LETTERS),
        ("", "{i}. {who} (00:0{i}):\n{text}\n", "\n", ROLES),
        ("", "{who}{i}: {text} #00:00:0{i}-4#", "\n", LETTERS),
        ("", "{who}\t{text}", " ", LETTERS),
    ],
)
def test_typists_layouts_give_the_same_turns(top, form, between, names):
    text = top + "\n".join([*each_turn(form, names, between), "[End of recording]"])
    assert turns(write("s.txt", text)) == turns(word("s.docx", text.split("\n"))) == expected(names)


def test_invisible_marks_do_not_hide_a_speaker():
    assert turns(write("s.txt", "\x1b[32mT: Why?\x1b[0m\n\u200eC: Debts.")) == [("t", "Why?"), ("c", "Debts.")]


def test_a_draft_takes_the_sessions_labels_and_people():
    for i in range(10):
        write(f"in/s{i}.txt", f"Therapist: Is it day {i}?\nClient: It is day {i}.")
    write("in/sessions.csv", "document,patient,label\n" + "".join(f"s{i},p{i // 2},{'ab'[i % 2]}\n" for i in range(10)))
    bench.new("task", "mi", from_file="in", codes="question")
    checked = bench.check_data("task.toml")
    assert (checked["labels"], checked["groups"]) == ({"a": 5, "b": 5}, 5)
    assert not Path("in/speakers.csv").exists()


def test_a_draft_of_transcripts_asks_for_their_codes():
    write("in/a.txt", GOOD)
    with pytest.raises(InputError, match=r"transcripts hold no gold.*--codes A,B"):
        bench.new("task", "mi", from_file="in")


def test_a_typist_who_repeats_a_speaker_starts_a_segment():
    assert turns(write("s.txt", "T: You worry.\nT (softly): Why?\nC: Debts.")) == [
        ("t", "You worry."),
        ("t", "(softly) Why?"),
        ("c", "Debts."),
    ]


@pytest.mark.parametrize(
    "rest",
    ["doctor: no way.", "she said: stop.", "B: quit.", "10:30", "end.", "http://x.org is it.", "call, text, or write."],
)
def test_a_wrapped_line_stays_in_its_turn(rest):
    lines = ["T: Go on.", "C: So then", rest, "T: I see.", "C: Yes."]
    assert turns(write("s.txt", "\n".join(lines)))[1:3] == [("c", f"So then {rest}"), ("t", "I see.")]


@pytest.mark.parametrize("end", [".", ""])
def test_a_word_that_may_be_a_speaker_is_refused_until_it_is_listed(end):
    write("s.txt", f"T: Go on.\nC: I did.\nT: Good{end}\nRemember: walk.\nMonday: run.\nMonday: swim.\nC: Yes.")
    with pytest.raises(InputError, match=r"s\.txt \(line 4\)\. List .*`nobody`"):
        turns("s.txt")
    write("speakers.csv", "speaker,role\nRemember,nobody")
    assert turns("s.txt")[2] == ("t", f"Good{end} Remember: walk. Monday: run. Monday: swim.")
    write("speakers.csv", "speaker,role\nRemember,partner")
    assert [role for role, _ in turns("s.txt")] == ["t", "c", "t", "partner", "c"]


@pytest.mark.parametrize("position", [0, 2, 4])
def test_a_name_that_speaks_once_is_a_speaker_if_it_is_one_in_another_file(position):
    lines = ["T: Go on", "C: I did", "T: Good", "C: Yes"]
    lines.insert(position, "Tablet: so did I")
    write("in/a.txt", "\n".join(lines))
    write("in/b.txt", "T: And you?\nTablet: No.\nT: Why?\nTablet: Debts.")
    assert turns("in")[:5] == [(line.split(": ")[0].lower(), line.split(": ")[1]) for line in lines]


@pytest.mark.parametrize(
    ("name", "top", "form", "label"),
    [
        ("zoom.vtt", "WEBVTT\n\n", VTT + "{}\n\n", "SPEAKER_0{}: "),
        ("teams.vtt", "WEBVTT\n\n", VTT + "{}\n\n", "<v SPEAKER_0{}>"),
        ("whisperx.srt", "", SRT + "{}\n\n", "[SPEAKER_0{}]: "),
        ("whisperx.txt", "", "{}\n", "[SPEAKER_0{}]: "),
    ],
)
def test_a_cue_with_no_speaker_among_named_ones_is_refused_until_it_is_settled(name, top, form, label):
    a, b = label.format(0), label.format(1)
    cues = [f"{a}So.", f"{a}Why do you", "drink?", "[cough]", "Debts.", f"{b}And work.", f"{a}I see."]
    write(name, top + "".join(form.format(cue, i=i) for i, cue in enumerate(cues, 1)))
    with pytest.raises(InputError, match=rf"{name} \((cue at 00:00:05.000|line 5)\)\. Name it"):
        turns(name)
    write("speakers.csv", "speaker,role\n?,other")
    assert turns(name)[:2] == [("speaker_00", "So. Why do you drink? [cough]"), ("other", "Debts.")]
    write("speakers.csv", "speaker,role\n?,nobody")
    assert turns(name)[0] == ("speaker_00", "So. Why do you drink? [cough] Debts.")


def test_subtitles_may_name_a_speaker_only_at_each_change():
    cues = ["T: So.", "Why?", "C: Debts.", "And work.", "T: I see."]
    write("s.srt", "".join(SRT.format(i=i) + f"{cue}\n\n" for i, cue in enumerate(cues, 1)))
    assert turns("s.srt") == [("t", "So. Why?"), ("c", "Debts. And work."), ("t", "I see.")]


def test_random_speech_with_colons_and_wraps_keeps_its_turns():
    words = ["well", "I", "said:", "no", "at", "9:15", "thing:", "the", "doctor:", "fine.", "why?", "2:1"]
    for seed in range(40):
        draw = random.Random(seed)
        said = [("tc"[i % 2], ["we", *draw.choices(words, k=draw.randint(1, 12)), "go."]) for i in range(30)]
        lines = [f"{who.upper()}: {' '.join(text[:9])}" + f"\n{' '.join(text[9:])}" for who, text in said]
        path = write(f"{seed}/s.txt", "\n".join(lines))
        if re.search(r"[.?]\n([\d:]+ )*[a-z]+:", path.read_text()):  # a sentence starts as a turn would
            write(f"{seed}/speakers.csv", "speaker,role\nsaid,nobody\nthing,nobody\ndoctor,nobody")
        assert turns(path) == [(who, " ".join(text)) for who, text in said], seed


def test_cues_may_wrap_hold_two_voices_and_repeat_for_each_underlined_word():
    texts = (
        "<v A>one &amp;\ntwo</v> <v.loud B>&lt;3 <inaudible></v>",
        "<v A><u>so</u> what",
        "<v A>so <u>what</u>",
        "more",
    )
    write("s.vtt", "WEBVTT\n\n" + "".join(VTT.format(i=i) + f"{text}\n\n" for i, text in enumerate(texts)))
    assert turns("s.vtt") == [("a", "one & two"), ("b", "<3 <inaudible>"), ("a", "so what more")]


def test_teams_word_files_old_and_new():
    top = ["Meeting-20240503_100000", "May 3, 2024, 10:00AM", "45m 3s", "Host Laptop started transcription"]
    new = [*top, *each_turn("\n{who}   0:0{i}\n{text}", PEOPLE, "\n"), "Host Laptop stopped transcription"]
    old = [f"0:0:{i}.0 --> 0:0:{i}.90\n{PEOPLE[who]}\n{text}" for i, (who, text) in enumerate(PIECES)]
    assert turns(word("new.docx", new)) == turns(word("old.docx", old)) == expected(PEOPLE)


@pytest.mark.parametrize("header", [[], [("No.", "Time", "Speaker", "What was said")]])
def test_a_word_table_has_a_speaker_column(header):
    rows = [(str(i), f"0:0{i}", f"{ROLES[who]}:", "\n".join(said)) for i, (who, said) in enumerate(TALK)]
    fields = [("Date", "3 May"), ("Clinic", "north side"), ("Client", "P07")]
    with listening() as heard:
        assert turns(word("s.docx", ["Session 4"], fields, header + rows)) == expected(ROLES)
    assert not heard


def test_a_word_tables_codes_are_said_to_be_unread_and_its_notes_are_not_taken_for_speech():
    rows = [(ROLES[who], " ".join(said)) for who, said in TALK]
    with listening() as heard:
        assert turns(word("s.docx", [], [(*row, "question") for row in rows])) == expected(ROLES)
    assert "s.docx, and no other column. Codes go in a sheet" in heard[0]
    noted = [(*row, f"Here, in turn {i}, the mood seems to shift again.") for i, row in enumerate(rows)]
    with pytest.raises(InputError, match="table 1: two columns may be the speech"):
        turns(word("s.docx", [], noted))
    assert turns(word("s.docx", [], [("Speaker", "Text", "Memo"), *noted])) == expected(ROLES)


def test_tracked_changes_are_read_as_accepted():
    document = docx.Document()
    paragraph = document.add_paragraph("T: You ")
    for change, tag, text in ("del", "delText", "never"), ("moveFrom", "t", "moved"), ("ins", "t", "often"):
        xml = f"<w:{change} {nsdecls('w')}><w:r><w:{tag}>{text}</w:{tag}></w:r></w:{change}>"
        paragraph._p.append(parse_xml(xml))
    paragraph.add_run(" drink.")
    document.add_paragraph("C: Yes.")
    document.save("s.docx")
    assert turns("s.docx") == [("t", "You often drink."), ("c", "Yes.")]


@pytest.mark.parametrize(
    "text",
    [
        "document\ttext\n1\tT: hi\n2\tT: ho",
        "An export\n\nid,text\n1,hi",
        "text\nT: hi\nT: ho",
        "id,Q1: why,text\n1,a,b",
        "wer;was\nT;ja",
    ],
)
def test_a_text_file_with_a_header_is_a_table(text):
    assert opened(write("t.txt", text), Dialect()) == Path("t.txt")


GOOD = "T: How are you?\nC: Tired.\nT: You are tired.\nC: Yes."
CUES = "WEBVTT\n\n" + each_piece(VTT + "{who}: {text}\n\n", ROLES)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("x.txt", "So, how are you?\nRemember: walk.\nI will.\nGood.", "x.txt: found no speakers"),
        ("x.vtt", "WEBVTT\n\n" + each_piece(VTT + "{text}\n\n", ROLES), "x.vtt: found no speakers"),
        ("x.txt", "", "x.txt: found no speakers"),
        ("x.vtt", CUES.replace("03.000 -->", "03.000 ->"), "x.vtt, line 9: a cue lacks"),
        ("x.vtt", CUES + "00:00:09.000 --> 00:0", "x.vtt: a cue lacks"),
        ("x.srt", GOOD, "x.srt: not a whole"),
        ("x.docx", GOOD, "x.docx: not a whole Word"),
        ("x.doc", GOOD, "x.doc: not a kind of transcript"),
        ("x.txt", "speaker\ttext\nT\thi", "x.txt: a table among"),
        ("A.vtt", CUES, "A.vtt and a.txt are files of one session"),
        ("old/x.txt", GOOD, "old: a folder in a folder"),
        ("sessions.csv", "document,arm\nb,1", "no row for a.txt"),
        ("sessions.csv", "document,arm\na,1\na.txt,2", "row 3: this session is also in row 2"),
        ("speakers.csv", "speaker,role\nT,therapist\nt,client", "row 3: an earlier row"),
        ("speakers.csv", "speaker,role\nX,therapist\n*,client", r"a.txt: `\*` gives all"),
    ],
)
def test_a_folders_faults_are_refused_by_name(name, text, cause):
    write("in/a.txt", GOOD)
    write(f"in/{name}", text)
    with pytest.raises(InputError, match=cause):
        turns("in")


@pytest.mark.parametrize("name", ["T", "Counsellor"])
def test_everyone_else_is_not_a_second_therapist_under_a_usual_name(name):
    write("in/a.txt", "Room 2: Ready?\nC: Yes.\nRoom 2: Good.\nC: It is.")
    write("in/speakers.csv", "speaker,role\nRoom 2,therapist\n*,client")
    assert [row[2] for row in opened(Path("in"), Dialect()).rows] == ["therapist", "client"] * 2
    write("in/b.txt", f"Room 2: Ready?\nClient: Yes.\n{name}: Why now?\nClient: I drink.\n{name}: You worry.")
    with pytest.raises(InputError, match=r"b\.txt: `\*` gives someone else's role"):
        turns("in")
    write("in/speakers.csv", f"speaker,role\nRoom 2,therapist\n{name},therapist\n*,client")
    assert [row[2] for row in opened(Path("in"), Dialect()).rows[4:]] == [*["therapist", "client"] * 2, "therapist"]


def test_a_file_in_another_encoding_gets_no_advice_that_would_garble_its_neighbours(cli):
    write("in/a.txt", GOOD + " Olé!")
    write("in/b.txt", GOOD + " Olé!", encoding="cp1252")
    said = " ".join(cli("new", "task", "mi", "--from=in").err.split())
    assert "b.txt: its encoding is not utf-8. Save it as UTF-8." in said and "--encoding" not in said


def test_a_folder_is_read_in_order_with_its_sessions_columns():
    for name in "s10.txt", "s2.txt", "007.txt", ".s3.txt", "~$s2.docx", "s2.mp3":
        write(f"in/{name}", GOOD)
    write("in/sessions.csv", "Document;Arm\ns2.txt;usual\n7;new\ns10;new\ns11;new")
    with listening() as heard:
        frame = opened(Path("in"), Dialect())
    assert [(row[0], row[4]) for row in frame.rows[::4]] == [("007", "new"), ("s2", "usual"), ("s10", "new")]
    assert len(heard) == 2 and "not read: s2.mp3" in heard[0] and "no transcript, in row 5" in heard[1]


def test_a_session_that_spells_the_coded_role_otherwise_is_refused():
    write("in/a.txt", GOOD)
    write("in/b.vtt", CUES)
    write("task.toml", 'name = "mi"\nfile = "in"\ncodes = ["q"]\ncoded_role = "therapist"\ngold_files = []')
    with pytest.raises(InputError, match=r"a\.txt: no speaker has the coded role 'therapist'"):
        bench.check_data("task.toml")


def sessions(folder, count):
    for i in range(count):
        lines = [f"Host Laptop: What of day {i}?", f"Guest Tablet{i}: I drank {i}.", "Host Laptop: You drank."]
        write(f"{folder}/s{i}.vtt", "WEBVTT\n\n" + "".join(f"{VTT.format(i=n)}{x}\n\n" for n, x in enumerate(lines)))
    write(
        f"{folder}/sessions.csv", "document,group,arm\n" + "".join(f"s{i},p{i},{'ab'[i % 2]}\n" for i in range(count))
    )


def test_an_llm_gets_no_speakers_name_and_its_votes_join_back():
    sessions("in", 6)
    write("in/speakers.csv", "speaker,role\nHost Laptop,therapist\n*,client")
    task = 'name = "mi"\nfile = "in"\ncodes = ["question"]\ncoded_role = "therapist"\ngold_files = []\n'
    write("task.toml", task + 'labellers = { llm = { file = "llm.csv" } }')
    with serving(lambda _: completion('{"codes": ["question"]}')) as server:
        assert bench.label("task.toml", "m", server=server.url, out="llm.csv")["answered"] == 12
    assert "laptop" not in str(server.requests).lower()
    documents = Session().unfinished_corpus("task.toml", Options.of(), votes=True).documents
    assert [[bool(segment.votes) for segment in d.segments] for d in documents] == [[True, False, True]] * 6
    assert len(bench.next_documents("task.toml", 2, "sheet.csv", cohort="in")["documents"]) == 2


def test_a_folder_leads_through_a_sheet_to_a_model_with_no_names(cli, encoder):
    sessions("in", 20)
    drafted = cli("new", "task", "mi", "--from", "in", "--codes", "question,reflection")
    assert "s0.vtt, cue at 00:00:00.000: this speaker has no role" in " ".join(drafted.err.split())
    listing = Path("in/speakers.csv").read_text(encoding="utf-8-sig")
    assert listing.splitlines()[1].startswith("host laptop,,,What of day 0?")
    write("in/speakers.csv", listing.replace("host laptop,", "host laptop,therapist") + "*,client,,\n")
    write("task.toml", Path("task.toml").read_text().replace('# coded_role = "..."', 'coded_role = "therapist"'))

    bench.next_documents("task.toml", 20, "sheet.csv", random_share=1)
    with Path("sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for row in (row for row in rows if row["role"] == "therapist"):
        row["codes"] = "question" if "?" in row["text"] else "reflection"
    bench.write_table(Path("sheet.csv"), list(rows[0]), [list(row.values()) for row in rows])
    write("task.toml", Path("task.toml").read_text().replace("gold_files = []", 'gold_files = ["sheet.csv"]'))
    checked = bench.check_data("task.toml")
    assert (checked["codes"], checked["roles"]) == ({"question": 20, "reflection": 20}, {"therapist": 40, "client": 20})

    ran = cli("run", "--method=linear", "--task=task.toml", "--seeds=0", f"--encoder={encoder}", "--save=models")
    stored = [path for folder in ("models", "results") for path in Path(folder).rglob("*") if path.is_file()]
    said = (drafted.out + drafted.err + ran.out + ran.err).encode()
    assert not any(b"laptop" in content.lower() for content in (said, *map(Path.read_bytes, stored)))

    sessions("new", 4)
    with pytest.raises(InputError, match=r"speakers\.csv"):
        bench.predict("models/linear", "new")
    roles = {"Host Laptop": "therapist", "*": "client"}
    predicted = bench.predict("models/linear", "new", roles=roles, where={"arm": ["b"]})["predictions"]
    assert [(row["document"], row["segment"]) for row in predicted] == [("s1", 0), ("s1", 2), ("s3", 0), ("s3", 2)]
    write("new/sessions.csv", "document,SiteName,Random\n" + "".join(f"s{i},=North,x\n" for i in range(4)))
    bench.predict("models/linear", "new", roles=roles, sessions="scores.csv")
    header, first, *_ = Path("scores.csv").read_text().splitlines()
    assert header.startswith("document,SiteName,cohort_Random,") and first.startswith("s0,'=North,x,")
    with pytest.raises(InputError, match="other than the cohort's own"):
        bench.predict("models/linear", "new", roles=roles, sessions="new/sessions.csv", overwrite=True)
    assert len(bench.predict("models/linear", "in/s5.vtt")["predictions"]) == 2
    write("new/s0.vtt", Path("new/s0.vtt").read_text().replace("Host Laptop", "Other Desk"))
    with pytest.raises(InputError, match=r"s0\.vtt.*gives all its speakers one role"):
        bench.predict("models/linear", "new", roles=roles)
    write("two/s.txt", "Therapist: Ready?\nClient: Yes.\nT: Why now?\nClient: I drink.\nT: You worry.")
    with pytest.raises(InputError, match=r"s\.txt.*named like a role.*--role"):
        bench.predict("models/linear", "two", roles={"*": "client"})
