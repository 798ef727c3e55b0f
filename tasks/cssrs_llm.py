"""Posts from r/SuicideWatch with a human's and five LLMs' C-SSRS levels (Patil, Tao and Gedhu 2025).

The gold is the human label that the authors released. Posts are grouped by author. The pools are those of `cssrs`, with
low risk as 0 and medium as 1, which is our mapping.
"""

from collections.abc import Iterator

from bench import DataFolder, Document, Download, Labeller, SampleText, Schema, Segment, Source

from . import codebooks, rmhd
from .open_data import OpenTask, Table

POSTS = Download(
    "https://raw.githubusercontent.com/av9ash/llm_cssrs_code/951522ca19043d86f9e787b89470e5bf1b55df2b/"
    "labelled_data/csv/human_n_llm_labeled_rSuicidewatch_posts.csv",
    "012b76874e5a388c4a84fa1d652eaa0c073b2c0abde8991ae7d015936c2002cb",
)
LEVELS = tuple("0123456")
_MODELS = {name: f"{name}_label" for name in ("gpt", "claude", "gemini", "llama", "mistral")}
_COLUMNS = ("content", "author", "severity", *_MODELS.values())


class CssrsLlm(OpenTask):
    """Seven levels of suicide risk for 1,170 Reddit posts, with five LLMs' votes."""

    name = "cssrs_llm"
    codebook = codebooks.CSSRS_LLM
    citation = "Patil, Tao and Gedhu 2025, arXiv 2505.13480"
    schema = Schema(labels=LEVELS, positive_sets={"high_risk": LEVELS[3:]}, ordered=True)
    source = Source(name, "By Patil, Tao and Gedhu (2025), under CC BY 4.0.", (POSTS,))
    size = (1170, 1170)
    pools = dict.fromkeys(rmhd.FORUMS, rmhd.RMHD)
    levels = {"low": "0", "medium": "1"}
    labellers = {name: Labeller(column) for name, column in _MODELS.items()}
    default_gold = 100

    def read(self, data: DataFolder) -> Iterator[Document]:
        """Posts and authors go by row numbers, so a copy with its user names replaced has the same fingerprint."""
        authors: dict[str, str] = {}
        for number, row in enumerate(self.rows(data, POSTS, _COLUMNS)):
            votes = {name: row.choose(row[column], LEVELS, "vote") for name, column in _MODELS.items() if row[column]}
            label, group = row.choose(row["severity"], LEVELS, "label"), authors.setdefault(row["author"], str(number))
            yield Document(str(number), (Segment(row["content"]),), label, group, votes=votes)

    def sample(self, text: SampleText) -> Iterator[Table]:
        rows = []
        for number, level in enumerate((0, 2, 1, 0, 6, 2, 3, 0, 4, 5) * 15):
            votes = (text.vote(str(level), [f"{one}.0" for one in LEVELS]) for _ in _MODELS)
            rows.append((text.post(round(level * 4 / 6)), f"user{min(number, 147)}", level, *votes))
        yield [_COLUMNS, *rows]
