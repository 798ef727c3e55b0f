"""A lab's journey: fetch on one machine, then work on another with no network, and leave no text behind."""

import json
import re
import shutil
from pathlib import Path

import bench
from support import FEW_STEPS, ROOT, ROUGH, flags, python, read_csv, write, write_csv

MARKER = "zqxmarker"
RAISING = """
import bench

class Raising(bench.Learner):
    name = "raising"
    needs = bench.Needs(settings=())
    def fit(self, run, documents):
        raise KeyError(documents)
"""
ANY_SIZE = "\nfrom bench.tasks.annomi import AnnoMI\nAnnoMI.size = None\n"
NO_NETWORK = """
import os, socket, sys

def refuse(event, arguments):
    if event == "socket.getaddrinfo" or (event == "socket.connect" and arguments[0].family != socket.AF_UNIX):
        open(os.environ["NETWORK_LOG"], "a").write(event)
        raise OSError("the network is blocked")

sys.addaudithook(refuse)
"""
IN_TURN = """
import json, shutil, sys
from bench.cli import main

for line in json.loads(sys.argv[1]):
    try:
        main(line)
    except SystemExit as stop:
        print(f"\\nstatus {stop.code}")
    for folder in ("downloaded", "left/hf_hub_cache") if "fetch" in line else ():  # the second machine has neither
        shutil.rmtree(folder)
"""


def planted_data():
    bench.write_sample("annomi", "downloaded")
    Path("downloaded/SYNTHETIC.txt").unlink()
    rows = read_csv("downloaded/annomi/AnnoMI-full.csv")
    for row in rows:
        row.update({name: f"{MARKER} {row[name]}" for name in ("transcript_id", "video_url", "utterance_text")})
    write_csv("downloaded/annomi/AnnoMI-full.csv", [list(rows[0]), *(row.values() for row in rows)])


def test_one_fetched_folder_serves_offline_and_no_text_or_id_is_left(encoder):
    planted_data()
    cached = Path("left/hf_hub_cache/models--sentence-transformers--all-MiniLM-L6-v2")
    shutil.copytree(encoder, cached / "snapshots" / ("0" * 40))
    write(cached / "refs/main", "0" * 40)
    write("site/sitecustomize.py", (ROOT / "tests/startup/sitecustomize.py").read_text() + NO_NETWORK + ANY_SIZE)
    Path("left/tmp").mkdir(parents=True)
    blocked = {"PYTHONPATH": Path("site").resolve(), "NETWORK_LOG": Path("network.log").resolve(), "HF_HUB_OFFLINE": ""}
    places = {name: Path("left", name.lower()).resolve() for name in ("BENCH_CACHE", "HF_HOME", "HF_HUB_CACHE", "HOME")}
    offline = {**blocked, **places, "TMPDIR": Path("left/tmp").resolve(), "BENCH_DATA": "downloaded"}
    shared = (
        "--task=annomi",
        "--data=carried",
        "--seeds=0",
        "--gold=8",
        *flags(**FEW_STEPS),
        "--results=left/results",
    )
    raising = write("raising.py", RAISING)
    columns = "text=utterance_text", "role=interlocutor", "document=transcript_id", "group=video_url"
    cohort = "carried/annomi/AnnoMI-full.csv", "--summary-only", *(f"--column={pair}" for pair in columns)
    lines = [
        ["data", "fetch", "--task=annomi", "--data=carried"],
        ["run", "--method=tap+rules,mvl_ksum,tfidf", "--set=tap_tokens=1000", "--save=left/models", *shared],
        ["sweep", f"--method=majority,{raising}", *shared],
        ["predict", "left/models/tap+rules", *cohort],
        ["report", "--results=left/results", "--out=left/report.html"],
    ]
    done = python("-c", IN_TURN, json.dumps(lines), **offline)
    assert re.findall(r"^status (\d+)$", done.out, re.MULTILINE) == ["0", "0", "1", "0", "0"], done.err
    assert not Path("network.log").exists()
    assert MARKER not in done.out + done.err
    files = [path for path in Path("left").rglob("*") if path.is_file()]
    assert {".json", ".npz", ".safetensors", ".html"} <= {path.suffix for path in files}
    spellings = re.compile(b"|".join(re.escape(MARKER.encode(code)) for code in ("utf-8", "utf-16-le", "utf-32-le")))
    assert [path for path in files if spellings.search(path.read_bytes())] == []


def test_messages_about_bad_rows_quote_no_text_or_id(cli):
    from support import chat_rows, own_task

    for column, cell in ((3, f"I told {MARKER} about it all"), (4, "lower"), (5, MARKER)):
        header, *rows = chat_rows()
        rows = [[f"{MARKER}{row[0]}", row[1], f"{MARKER} {row[2]}", *row[3:]] for row in rows]
        rows[2][column] = cell
        done = cli("data", "check", "--task", own_task([header, *rows]))
        assert (done.status, "row 4" in done.err, MARKER in done.err) == (2, True, False)


def test_votes_held_out_predictions_and_warnings_about_ids_hold_nothing_confidential(cli, encoder, monkeypatch):
    monkeypatch.setenv("BENCH_CACHE", "left/cache")
    text = f"{MARKER} wrote one and the same rather long text, over and over"
    rows = [[f"{MARKER}{i // 2}", text, "ab"[i // 2 % 2], f"{MARKER}{i // 4}"] for i in range(80)]
    write_csv("t.csv", [["document", "text", "label", "group"], *rows])
    write_csv(
        "v.csv",
        [
            ["document", "labeller", "label"],
            *([row[0], f"{MARKER}{i}", "a"] for i, row in enumerate(rows)),
            [MARKER, MARKER, "a"],
        ],
    )
    declared = 'confirmed = ["copied_documents"]\n'
    declared += f'votes_file = "v.csv"\n[labellers]\nk = {{ keywords = ["{MARKER}"], label = "b" }}'
    task = write("task.toml", f'name = "own"\nfile = "t.csv"\nlabels = ["a", "b"]\n{declared}')
    done = [
        cli(
            "run",
            "--method=vote",
            f"--task={task}",
            f"--encoder={encoder}",
            *flags(**ROUGH),
            "--save=left/m",
            "--results=left/r",
        ),
        cli("predict", "left/m/vote", "t.csv", "--recall=0.8", "--of=b", "--random-gold=label", "--summary-only"),
    ]
    assert [(one.status, MARKER in (one.out + one.err).lower()) for one in done] == [(0, False)] * 2
    assert all(words in done[0].err for words in ("repeated row", "unknown documents"))
    files = [path for path in Path("left").rglob("*") if path.is_file()]
    assert sum(path.name == "held_out.safetensors" for path in files) == 5
    assert [path for path in files if MARKER.encode() in path.read_bytes().lower()] == []
