"""CLPsych 2019, on the UMD Reddit Suicidality Dataset (Zirikly et al. 2019). The data is restricted.

The 2019 release, with clpsych19_training_data/ and clpsych19_test_data/, is read too. A fixed fifth of the training
users validates. The pools `offtopic` and `offtopic_gold` come from Task C's training users, and `unlabelled` from the
training file's r/SuicideWatch posts. As in the shared task, `macro_f1` averages over all four levels, even one that
does not occur. A task file that `extends` one of these tasks averages over the levels that occur.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Literal

from bench import DataFolder, Document, Row, SampleText, Schema, Segment, Source, Task, read_table, write_table

from . import rmhd

Part = Literal["train", "test"]
_LAYOUTS = (
    {"train": "crowd/train", "test": "crowd/test"},
    {"train": "clpsych19_training_data", "test": "clpsych19_test_data"},
)
_DEPTHS = ("", "*/", "*/*/")
UMD = Source(
    "umd",
    "The UMD Reddit Suicidality Dataset is given out under a data-use agreement: "
    "https://users.umiacs.umd.edu/~resnik/umd_reddit_suicidality_dataset.html",
    marks=tuple(depth + layout["train"] for depth in _DEPTHS for layout in _LAYOUTS),
)

LABELS = ("a", "b", "c", "d")
_POSTS = {"train": "shared_task_posts.csv", "test": "shared_task_posts_test.csv"}
_POST_COLUMNS = ("post_id", "user_id", "timestamp", "subreddit", "post_title", "post_body")
_INDEX_COLUMNS = ("post_id", "user_id", "subreddit")


def _folder(data: DataFolder, part: Part) -> Path:
    home = data.folder(UMD)
    trains = ((path, one) for depth in _DEPTHS for one in _LAYOUTS for path in sorted(home.glob(depth + one["train"])))
    train, layout = next(trains)
    return train.parents[layout["train"].count("/")] / layout[part]


def _labels(folder: Path, letter: str, part: Part) -> dict[str, str] | None:
    """User → label, with controls as `a`; None where a release withholds its test labels."""
    paths = [folder / f"crowd_{part}_{letter}.csv", folder / f"crowd_{part}.csv"]
    path = next(filter(Path.is_file, paths), paths[-1])
    if part == "test" and not path.is_file():
        return None
    labels: dict[str, str] = {}
    for row in read_table(path, ("user_id",), ("label", "raw_label")):
        if "label" not in row and "raw_label" not in row:
            raise row.error("there is no column 'label' or 'raw_label'. Rename the column that holds a to d.")
        user, cell = row.required("user_id").removesuffix(".0"), row["label"] or row["raw_label"]
        label = "a" if _is_control(user) and cell.casefold() in ("", "none") else row.choose(cell, LABELS, "label")
        if labels.setdefault(user, label) != label:
            raise row.error("this user has another label on an earlier row. Keep one.")
    return labels


def _is_control(user: str) -> bool:
    return user.startswith("-")


def _in_order(posts: list[Row]) -> tuple[Segment, ...]:
    posts = sorted(posts, key=lambda row: row.real("timestamp"))
    return tuple(Segment(row["post_body"], title=row["post_title"]) for row in posts)


def _users(data: DataFolder, letter: str, part: Part) -> Iterator[Document]:
    folder = _folder(data, part)
    labels = _labels(folder, letter, part)
    entries = read_table(folder / f"task_{letter}_{part}.posts.csv", _INDEX_COLUMNS[:2])
    index = {entry.required("post_id"): entry for entry in entries}
    for entry in index.values():
        if labels is not None and entry.required("user_id") not in labels and not _is_control(entry["user_id"]):
            raise entry.error("this user has no label. The label file may be truncated: copy it again.")
    posts: dict[str, list[Row]] = {user: [] for user in (*(labels or ()), *(row["user_id"] for row in index.values()))}
    for row in read_table(folder / _POSTS[part], [column for column in _POST_COLUMNS if column != "subreddit"]):
        if row["post_id"] in index:
            posts[index.pop(row["post_id"])["user_id"]].append(row)
    for entry in index.values():
        raise entry.error(
            f"this post, and {len(index) - 1} more, are not in {_POSTS[part]}. If it is truncated, copy it again."
        )
    for user, rows in posts.items():
        if letter == "C" or not _is_control(user):
            yield Document(user, _in_order(rows), None if labels is None else labels.get(user, "a"), split=part)


class _CLPsych(Task):
    letter = ""
    citation = "Zirikly et al. 2019, aclanthology.org/W19-3003"
    schema = Schema(
        labels=LABELS,
        positive_sets={"flagged": ("b", "c", "d"), "urgent": ("c", "d")},
        ordered=True,
        counts_absent=True,
    )
    source = UMD
    pools = {"depression": rmhd.RMHD, "anxiety": rmhd.RMHD, "offtopic": UMD, "offtopic_gold": UMD, "unlabelled": UMD}
    levels = {"low": "b", "medium": "c"}
    validation_share = 0.2

    def read(self, data: DataFolder) -> Iterator[Document]:
        return chain(_users(data, self.letter, "train"), _users(data, self.letter, "test"))

    def has_pool(self, name: str, data: DataFolder) -> bool:
        if name.startswith("offtopic"):
            return (_folder(data, "train") / "task_C_train.posts.csv").is_file()
        return super().has_pool(name, data)

    def read_pool(self, name: str, data: DataFolder) -> Iterator[Document]:
        if name.startswith("offtopic"):
            return (replace(user, label=None, split=None) for user in _users(data, "C", "train") if user.segments)
        if name != "unlabelled":
            return rmhd.read_pool(name, data)
        posts = defaultdict(list)
        for row in read_table(_folder(data, "train") / _POSTS["train"], _POST_COLUMNS):
            if row["subreddit"].casefold() == "suicidewatch":
                posts[row["user_id"]].append(row)
        return (Document(user, _in_order(rows)) for user, rows in posts.items())

    def write_sample(self, folder: Path) -> None:
        text = SampleText("umd")
        release = folder / UMD.name / "umd_reddit_suicidewatch_dataset_v2"
        _write_part(release / _LAYOUTS[0]["train"], "train", range(1, 101), text)
        _write_part(release / _LAYOUTS[0]["test"], "test", range(101, 134), text)
        rmhd.write_sample(folder)


class TaskA(_CLPsych):
    """Four levels of suicide risk, from a user's posts in r/SuicideWatch."""

    name, letter = "clpsych_a", "A"


class TaskB(_CLPsych):
    """The same, from all of the user's posts."""

    name, letter = "clpsych_b", "B"


class TaskC(_CLPsych):
    """Screening: the same from other forums alone, with control users as no risk."""

    name, letter = "clpsych_c", "C"


def _write_part(folder: Path, part: Part, users: range, text: SampleText) -> None:
    posts: list[tuple[object, ...]] = []
    labels: list[tuple[int, str]] = []

    def post(user: int, forum: str, body: str) -> None:
        title = text.small_talk(1)
        posts.append((f"{part}{len(posts)}", user, 1_400_000_000 + 3600 * len(posts), forum, title, body))

    for user in users:
        level = (0, 3, 2, 3, 1, 0, 3, 2, 3, 0)[user % 10]
        labels.append((user, LABELS[level]))
        for _ in range(text.random.randint(1, 2)):
            post(user, "SuicideWatch", text.post(level))
        post(user, "CasualConversation", text.post(level) if user % 3 else text.small_talk(2))
        if user % 4 == 0:
            labels.append((-user, "None"))
            post(-user, "gardening", text.small_talk(2))
    indexes = {
        "A": [row for row in posts if row[3] == "SuicideWatch"],
        "B": [row for row in posts if not _is_control(str(row[1]))],
        "C": [row for row in posts if row[3] != "SuicideWatch"],
    }
    for stranger in range(1000 * users.start, 1000 * users.start + 20):
        post(stranger, "SuicideWatch", text.post(None))
    write_table(folder / _POSTS[part], _POST_COLUMNS, posts)
    write_table(folder / f"crowd_{part}.csv", ("user_id", "label"), labels)
    for letter, rows in indexes.items():
        write_table(folder / f"task_{letter}_{part}.posts.csv", _INDEX_COLUMNS, [(r[0], r[1], r[3]) for r in rows])
