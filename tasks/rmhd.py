"""Pools of posts from related forums: the Reddit Mental Health Dataset (Low et al. 2020, JMIR 22(10):e22635)."""

from collections.abc import Iterator
from pathlib import Path

from bench import DataFolder, Document, Download, SampleText, Segment, Source, read_table, write_table

POSTS = Download(
    "https://raw.githubusercontent.com/danielmlow/construct-tracker/5cacf8f6da25caa5bbf4d6a5ca733c52be7fec69/"
    "src/construct_tracker/data/datasets/reddit_27_subreddits/rmhd_27subreddits_260posts_test.csv",
    "244159db08c1110ae1f79b17067ee90d93b05a96ca41ffd0f8d7bb99266722f1",
)
RMHD = Source("rmhd", "By Low et al. (2020), under the PDDL 1.0 and Reddit's API terms.", (POSTS,))

FORUMS = {
    "depression": ("depression",),
    "anxiety": ("anxiety",),
    "unlabelled": ("suicidewatch",),
    "offtopic": ("conspiracy", "guns", "legaladvice", "personalfinance", "teaching"),
}


def read_pool(name: str, data: DataFolder) -> Iterator[Document]:
    rows = read_table(data.file(RMHD, POSTS), ("subreddit", "post"))
    return (Document("", (Segment(row["post"]),)) for row in rows if row["subreddit"].casefold() in FORUMS[name])


def write_sample(folder: Path) -> None:
    text = SampleText("rmhd")
    moods = {"depression": 2, "anxiety": 1, "unlabelled": None}
    rows = [
        (forum, text.small_talk(3) if pool == "offtopic" else text.post(moods[pool]))
        for pool, forums in FORUMS.items()
        for forum in forums
        for _ in range(40 // len(forums))
    ]
    write_table(folder / RMHD.name / POSTS.name, ("subreddit", "post"), rows)
