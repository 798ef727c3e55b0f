"""Reddit C-SSRS: users rated by psychiatrists (Gaur et al. 2019), and their posts (Gaur et al. 2021).

`cssrs`: low risk is Indicator and medium risk Ideation, which is our mapping. The text was altered before release.
Nearly all apostrophes are gone, so the pools lose theirs too; HTML entities remain; and in the file's second half
"like" reads "Hyperactive behavior". 28 users' texts were cut near 32,760 characters, and are read as far as they go.
Always answering Ideation already scores well on the graded F1 of earlier work, so macro-F1 ranks.

`cssrs_posts`: sheets are joined to users by their text, since their names do not match. The coded users are batches I,
II and V. Three of their posts, lost from the cut cells, come from the sheets. Higher is Behavior or Attempt. The gold
breaks the rule about lower in 20 users.
"""

import ast
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from bench import DataFolder, Document, Download, Row, SampleText, Schema, Segment, Source, Values, read_sheets

from . import codebooks, rmhd
from .open_data import OpenTask, Table, unzipped, workbook, zipped

_FOLDER = (
    "https://raw.githubusercontent.com/AmanuelF/Suicide-Risk-Assessment-using-Reddit/"
    "15479cd8413c35fda5af0a553179f9c8dc98da6c/anonymized_dataset/"
)
USERS = Download(
    _FOLDER + "500_Reddit_users_posts_labels.csv", "7be0336be18f5b198f260b46fccab7abf7ddb4dd593c7b57829f7f9a7d765b24"
)
POSTS = Download(
    _FOLDER + "post_level_annotations_anonymized.zip",
    "5d719ceafe6e2ffe46687f38682d69578ca57b8dcb9d7a06d0c78fb73205d953",
)
CSSRS = Source(
    "cssrs",
    "By Gaur et al. (2019, 2021). The user labels are CC BY (Zenodo 2667859), and the post labels are reported to be.",
    (USERS, POSTS),
)

LABELS = ("Supportive", "Indicator", "Ideation", "Behavior", "Attempt")
CODES = ("indicator", "ideation", "behavior", "attempt")
_USER, _POST = ("User", "Post", "Label"), ("Reddit Post", "Suicide Risk")
_CELL_LIMIT = 32_700
"""The release passed through a spreadsheet, which cut longer cells in mid-post."""
_WORKBOOK = "Redditors_and_posts_batch_{}_anonymized.xlsx"
_CODED_BATCHES = ("I", "II", "V")
"""In batches III and IV, most posts have no label."""
_LEVELS = {"sup": 0, "uni": 0, "non": 0, "ind": 1, "ide": 2, "beh": 3, "att": 4}
"""The 22 spellings of the post labels differ only after their first three letters."""


def _posts(row: Row) -> list[str]:
    cell = row["Post"]
    endings = ("", "']", '"]', "]", " ']") if len(cell) > _CELL_LIMIT else ("",)
    for ending in endings:
        try:
            with warnings.catch_warnings(action="ignore"):
                posts = ast.literal_eval(cell + ending)
        except (SyntaxError, ValueError):
            continue
        if isinstance(posts, list) and all(isinstance(post, str) for post in posts):
            return [_as_utf8(post) for post in posts]
    raise row.error("'Post' is not a whole list of texts. Download the file again.")


def _as_utf8(post: str) -> str:
    """The lists are of Python 2 strings, whose escapes spell UTF-8 bytes."""
    return re.sub("[\xc2-\xf4][\x80-\xbf]+", lambda run: run[0].encode("latin-1").decode(errors="ignore"), post)


class _Release(OpenTask):
    source = CSSRS

    def settings(self, profile: str) -> Values:
        # The release has lost its apostrophes, so theirs would give added users away.
        return {"apostrophes": False}

    def read(self, data: DataFolder) -> Iterator[Document]:
        for row in self.rows(data, USERS, _USER):
            label = row.choose(row["Label"], LABELS, "label")
            yield Document(row.required("User"), tuple(map(Segment, _posts(row))), label)

    def sample(self, text: SampleText) -> Iterable[Table | bytes]:
        users, books = [], defaultdict[str, dict[str, Table]](dict)
        for number in range(80):
            level = (0, 1, 2, 2, 3, 4, 0, 2, 1, 3, 2)[number % 11]
            levels = [level, *(text.random.randint(0, level) for _ in range(text.random.randint(1, 3)))]
            posts = [f"Day {number}.{i}: {text.post(mood)}" for i, mood in enumerate(levels)]
            users.append((f"user-{number}", repr(posts), LABELS[level]))
            if number % 2:
                rows = ((i, f"'{post}", LABELS[levels[i]].lower()) for i, post in enumerate(posts))
                books[_CODED_BATCHES[number % 3]][f"user-{1000 - number}"] = [("", *_POST), *rows]
        return [_USER, *users], zipped({_WORKBOOK.format(batch): workbook(tabs) for batch, tabs in books.items()})


class Cssrs(_Release):
    """Five levels of suicide risk for 500 Reddit users."""

    name = "cssrs"
    citation = "Gaur et al. 2019, doi:10.1145/3308558.3313698"
    schema = Schema(labels=LABELS, graded=True, ordered=True)
    size = (500, 9127)
    pools = dict.fromkeys(rmhd.FORUMS, rmhd.RMHD)
    levels = {"low": "Indicator", "medium": "Ideation"}


def _opening(post: str) -> str:
    return re.sub(r"\\x..|[^a-z0-9]", "", post.lower())[:60]


def _codes(row: Row) -> frozenset[str] | None:
    spelling = row["Suicide Risk"].casefold().removeprefix("suicidal ")
    if not spelling:
        return None
    if spelling[:3] not in _LEVELS:
        raise row.error("unknown post label. Download the file again.")
    return frozenset(CODES[: _LEVELS[spelling[:3]]])


def _sheets(path: Path) -> Iterator[list[Row]]:
    for batch in _CODED_BATCHES:
        yield from read_sheets(unzipped(path, _WORKBOOK.format(batch)), f"{path}, batch {batch}", _POST)


def _annotated(posts: tuple[Segment, ...], sheet: list[Row]) -> tuple[Segment, ...]:
    """A user's posts with the sheet's codes, then any that the sheet has and the cut cell lost."""
    rows: defaultdict[str, list[Row]] = defaultdict(list)
    for row in sheet:
        if row["Reddit Post"]:
            rows[_opening(row["Reddit Post"])].append(row)
    segments = []
    for post in posts:
        matches = rows[_opening(post.text)]
        segments.append(Segment(post.text, codes=_codes(matches.pop(0)) if matches else None))
    lost = sorted((row for matches in rows.values() for row in matches), key=lambda row: row.number)
    return (*segments, *(Segment(row["Reddit Post"].strip("'\""), codes=_codes(row)) for row in lost))


class CssrsPosts(_Release):
    """Cumulative risk codes on the posts of 226 Reddit users; 274 more have only a user label."""

    name = "cssrs_posts"
    codebook = codebooks.CSSRS_POSTS
    citation = "Gaur et al. 2021, PLOS ONE 16(5):e0250448"
    schema = Schema(
        labels=("lower", "higher"),
        codes=CODES,
        rules={
            "codes": ("attempt -> behavior", "behavior -> ideation", "ideation -> indicator"),
            "joint": ("label.lower -> not behavior", "label.lower -> not attempt"),
        },
    )
    size = (500, 9130)
    pools = {"unlabelled": rmhd.RMHD, "offtopic": rmhd.RMHD}

    def read(self, data: DataFolder) -> Iterator[Document]:
        users = list(super().read(data))
        authors = defaultdict(set)
        for user in users:
            for post in user.segments:
                authors[_opening(post.text)].add(user.id)
        sheets: dict[str, list[Row]] = {}
        # Sheet names are not the user names of the other file, so the texts decide whose sheet it is.
        for sheet in filter(None, _sheets(data.file(CSSRS, POSTS))):
            openings = filter(None, (_opening(row["Reddit Post"]) for row in sheet))
            votes = Counter(author for opening in openings for author in sorted(authors[opening]))
            if not votes or sheets.setdefault(votes.most_common(1)[0][0], sheet) is not sheet:
                raise sheet[0].error(f"its posts are not those of one user in {USERS.name}. Download both files again.")
        for user in users:
            label = "higher" if user.label in LABELS[3:] else "lower"
            yield Document(user.id, _annotated(user.segments, sheets.get(user.id, [])), label)
