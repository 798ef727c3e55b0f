"""The manual's examples run as they are written: each page's in order, on synthetic samples and with the tiny encoder.

To be quick, the profiles train briefly and once, the default seeds are two, and a few commands get `ADDED_FLAGS`.
"""

import json
import re
import shlex
import shutil
import tomllib
from itertools import cycle, product
from pathlib import Path

import click
import openpyxl
import pandas as pd
import pytest
from invented import invented_record, write_records

import bench
from bench import profiles
from bench.cli.commands import root as command_line
from bench.commands import leaderboard
from bench.data.samples.text import SampleText
from bench.data.task_entries import HeadEntry, LabellerEntry, TaskFile
from bench.runs import options, plugins
from bench.runs.launch import workers
from support import FEW_STEPS, ROOT, ROUGH, TASK_FILE, write, write_csv

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^ *```(sh|toml|python)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
ONLY_PARSED = re.compile(
    r"^bench (data fetch|label)"  # these need the network, or an LLM
    r"|--slurm|--jobs| -m bench"  # these start processes, and have tests of their own
    r"|--method all|^bench reproduce|gold=20,100,300"  # these take long, or need more gold than a sample has
)
ONLY_VALIDATED = re.compile(r'"data\.id"|batch\.csv')
"""Parts of task files that describe another export than their page's."""
ADDED_FLAGS = {
    "bench check": "--task=cssrs",
    "bench tune": "--trials=2",
    "bench run .*--predictions": "--seeds=0-4",  # `bench score` needs every fold
}


def inline(value):
    """A value as TOML."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {inline(item)}" for key, item in value.items()) + "}"
    return "[" + ", ".join(map(inline, value)) + "]" if isinstance(value, list) else json.dumps(value)


def add_to_task_file(block):
    """A block with a `name` is the whole task.toml, and any other is added to it."""
    declared = tomllib.loads(block)
    if "project" in declared:
        assert set(declared["project"]["entry-points"]) <= {"bench.methods", "bench.tasks"}
        return
    if declared.keys() == {"heads"}:
        return run_heads(block, declared["heads"])
    if "name" not in declared:
        declared = tomllib.loads(Path("task.toml").read_text(encoding="utf-8")) | declared
    name = "other.toml" if ONLY_VALIDATED.search(block) else "task.toml"
    plugins.load_task(write(name, "".join(f"{key} = {inline(value)}\n" for key, value in declared.items())))


def run_heads(block, heads):
    """A block of heads runs by itself, on a table in which each role has its classes in turn."""
    roles, rows = [head["role"] for head in heads.values() if "role" in head], []
    for number, role in product(range(30), roles):
        cells = {
            head.get("column", name): (classes := head.get("one_of") or head["any_of"])[number % len(classes)]
            for name, head in heads.items()
            if head.get("role", role) == role
        }
        rows.append({"document": number // 3, "role": role, "text": f"{role} {number}", **cells})
    columns = list(dict.fromkeys(column for row in rows for column in row))
    write_csv("heads.csv", [columns, *([row.get(column, "") for column in columns] for row in rows)])
    (run,) = bench.run("tfidf", write("heads.toml", f'name = "heads"\nfile = "heads.csv"\n{block}'), seeds=0)["runs"]
    assert {f"{name}.macro_f1" for name in heads} <= run["metrics"].keys()


def parse(arguments):
    """Has the command line read a command's flags, without running it."""
    command = command_line
    while hasattr(command, "commands"):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    command.make_context(command.name, arguments)


def run_line(line, cli):
    words = shlex.split(line, comments=True)
    if words[:2] == ["pip", "install"]:
        extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
        assert set(re.findall(r"\w+", words[-1])) <= set(extras)
    elif "bench" not in words:
        assert all((ROOT / word).is_file() for word in words if word.endswith(".py"))
    elif ONLY_PARSED.search(line):
        parse(words[words.index("bench") + 1 :])
    else:
        words += [flag for start, flag in ADDED_FLAGS.items() if re.match(start, line)]
        done = cli(*(path for word in words[1:] for path in (sorted(Path().glob(word)) if "*" in word else [word])))
        assert done.status == 0, (line, done.err)


def write_posts():
    text, labels = SampleText("posts"), ["lower", "higher"] * 30
    rows = [[i, text.post(4 * (i % 2)), label, text.vote(label, labels[:2])] for i, label in enumerate(labels)]
    gold = ([*row[:2], row[2] * (row[0] < 40), row[3]] for row in rows)
    write_csv("posts.csv", [["document", "text", "label", "gpt_label"], *gold])
    write_csv("votes.csv", [["document", "labeller", "label"], *([row[0], "worker", row[3]] for row in rows)])
    write_csv("cohort.csv", [["text"], *([text.post(None)] for _ in range(8))])


def write_chats():
    """Sessions of two speakers, and a cohort."""
    text = SampleText("chats")
    cues = {"none": "I walked.", "ideation": "I feel low.", "ideation;plan": "I have a plan."}
    for name, sessions in (("chats.csv", 30), ("cohort.csv", 20)):
        rows = [["document", "role", "text", "site", "counsellor", "label", "codes"]]
        for session in range(sessions):
            about = ["north", "south"][session % 3 > 0], f"c{session % 4}", ["lower", "higher"][session % 2]
            for gold in list(cues)[: 2 + session % 2]:
                rows.append([session, "client", text.utterance(cues[gold]), *about, gold * (session < 24)])
                rows.append([session, "helper", text.utterance("Tell me more."), *about, ""])
        write_csv(name, rows if name == "chats.csv" else [row[:5] for row in rows])


def write_task():
    write_chats()
    write("task.toml", TASK_FILE.format(""))


def write_uncoded_chats():
    text = SampleText("chats")
    write_csv("chats.csv", [["document", "text"], *([i // 3, text.utterance(f"Why {i}?")] for i in range(120))])


def write_transcripts():
    Path("transcripts").mkdir(exist_ok=True)
    for i in range(6):
        write(f"transcripts/s{i}.txt", f"Therapist: How was day {i}?\nClient: Day {i} was long.")


def add_forums():
    text = SampleText("forums")
    with next(Path("data/rmhd").glob("*.csv")).open("a", encoding="utf-8") as file:
        file.writelines(f'{forum},"{text.post(None)}"\n' for forum in ("addiction", "alcoholism") * 4)


def invent_published_records():
    write_task()
    for task in ("annomi", "sad", "trec", "semeval"):
        rights = {"baseline": 10, "rules": 12, "relabel": 14}
        write_records("results", [invented_record(task, m, rights[m], seed=s, size=20) for m in rights for s in (0, 1)])


def fill(sheet, codes):
    """Plays the expert, who gives the codes in turn. On a task with roles, only the client is coded."""
    book = openpyxl.load_workbook(sheet)
    header, *rows = book.worksheets[0].iter_rows()
    role, column = map([cell.value for cell in header].index, ("role", "codes"))
    for row, code in zip((row for row in rows if row[role].value != "helper"), cycle(codes)):
        row[column].value = code
    book.save(sheet)


def fill_sheets():
    """Plays the expert and the LLM, whose work the labelling page takes for granted."""
    fill("batch1.xlsx", ("question", "reflection", "none"))
    votes = ([i // 3, i % 3, ("question", "none")[i % 2]] for i in range(120))
    write_csv("llm.csv", [["document", "segment", "codes"], *votes])


BEFORE = {
    "bench new task .*--from transcripts": write_transcripts,
    "bench new task risk": lambda: Path("posts.csv").exists() or write_posts(),
    "bench predict .*subreddit=addiction": add_forums,
    'name = "posts"': write_posts,
    "bench new task helpline --from chats.csv$": lambda: (write_chats(), Path("task.toml").unlink(missing_ok=True)),
    "bench run .*--data carried": lambda: shutil.copytree("data", "carried"),
    'name = "helpline"': write_chats,
    "bench run --task task.toml --method baseline --save": lambda: Path("task.toml").exists() or write_task(),
    "# Let the expert fill": lambda: fill("random.xlsx", ("ideation;plan", "ideation", "none")),
    "bench new task chats .*question": write_uncoded_chats,
    "# Add the sheet to gold_files": lambda: (fill_sheets(), add_to_task_file(LOOP)),
    "metric = bench.metric": lambda: add_to_task_file(POSTS),
    r'\[codebook]\nlower = "The writer has': lambda: add_to_task_file(POSTS),
    "bench (compare|report) .*--results results": invent_published_records,
}
"""The start of a command or block → what the page's words tell the reader to have or to do before it."""
POSTS = 'name = "posts"\nfile = "posts.csv"\nlabels = ["lower", "higher"]'
LOOP = 'gold_files = ["batch1.xlsx"]\nlabellers = { llm = { file = "llm.csv" } }'


@pytest.fixture(scope="module")
def data(tmp_path_factory, encoder):
    """A data folder as `bench data fetch` would leave it, but of the samples."""
    folder = tmp_path_factory.mktemp("data")
    for task in plugins.registry(bench.Task).classes.values():
        if task.source and not task().restricted:
            task().write_sample(folder)
    for name in ("all-MiniLM-L6-v2", "bert-base-uncased", "roberta-base"):
        shutil.copytree(encoder, folder / "models" / name)
    return folder


@pytest.fixture
def reader(data, monkeypatch, no_rendering):
    """The machine of someone who has fetched the open data."""
    shutil.copytree(data, "data")
    monkeypatch.setenv("BENCH_DATA", str(data))
    for module in (options, leaderboard):
        monkeypatch.setattr(module, "DEFAULT_SEEDS", (0, 1))
    for name, pair in profiles.PROFILES.items():
        monkeypatch.setitem(profiles.PROFILES, name, [values | FEW_STEPS | ROUGH | {"refit": False} for values in pair])
    monkeypatch.setattr(workers, "_in_workers", lambda plans, _: ((plan, workers.execute(plan)) for plan in plans))
    for task in plugins.registry(bench.Task).classes.values():
        monkeypatch.setattr(task, "size", None)


def check_the_labs_study(turns):
    """The coders' ICC and the experts' counts are those of AnnoMI's own table, from which the page made its files."""
    iccs = {(row["first"], row["second"], row["score"]): row["icc"] for row in bench.agree("task.toml")["icc"]}
    assert iccs["ann", "bo", "therapist.question"] == pytest.approx(1)
    assert iccs["ann", "bo", "therapist.reflection"] < 1
    scores = pd.read_csv("scores.csv", index_col="document")
    questions = turns.main_therapist_behaviour.eq("question").groupby(turns.document).sum()
    coded = scores[scores["random"] == 1]
    assert set(scores.index) == {file.stem for file in Path("cohort").glob("*.txt")}
    assert len(coded) == 15
    assert coded["gold_therapist.question"].tolist() == questions[coded.index].tolist()


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.stem)
def test_a_pages_examples_run_in_order(page, reader, cli):
    variables = {"bench": bench}
    for language, block in BLOCK.findall(page.read_text(encoding="utf-8")):
        for step in re.split(r"\n| && ", block.replace("\\\n", "")) if language == "sh" else [block]:
            for start in filter(lambda start: re.match(start, step), BEFORE):
                BEFORE[start]()
            if language == "python":
                exec(step, variables)
            elif language == "toml":
                add_to_task_file(step)
            else:
                run_line(step, cli)
    if page.stem == "CONTRIBUTING":
        assert "| my_method |" in Path("leaderboard.md").read_text(encoding="utf-8")
    if page.stem == "lab":
        check_the_labs_study(variables["turns"])


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_a_pages_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)\)", BLOCK.sub("", page.read_text("utf-8"))):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], file


def test_the_leaderboard_is_not_run_on_other_data_than_the_released(data, cli, monkeypatch):
    monkeypatch.setenv("BENCH_DATA", str(data))
    assert "and its release 500 documents" in cli("leaderboard", "--run", "--task=cssrs", "--method=majority").err


def test_the_reference_has_every_key_of_a_task_file():
    page = (ROOT / "docs/task-file.md").read_text(encoding="utf-8")
    keys = {key for entry in (TaskFile, HeadEntry, LabellerEntry) for key in entry.model_fields}
    assert {key for key in keys if not re.search(rf"[`\[]{key}\b|\b{key} = ", page)} == set()


@pytest.mark.parametrize("line", ["bench label --task task.toml --modle NAME", "bench data fetch --tsak sad"])
def test_a_wrong_flag_is_noticed_in_a_command_that_is_not_run(line, cli):
    with pytest.raises(click.NoSuchOption):
        run_line(line, cli)
