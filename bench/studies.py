"""The leaderboard's design, fixed before any run: its studies in the order in which they run, and what it reports."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product

from bench.paper import Experiment, Paper
from bench.settings import Value


@dataclass(frozen=True)
class Row:
    """A method on a task, over five seeds."""

    task: str
    method: str
    gold: int | None = None
    """None is all of it."""
    profile: str = "light"
    encoder: str = ""
    """Empty for the profile's own."""
    trials: int = 0
    settings: tuple[tuple[str, Value], ...] = ()
    """Those that differ from the defaults, sorted by name."""

    @classmethod
    def of_experiment(cls, paper: type[Paper], one: Experiment) -> "Row":
        gold = one.gold if isinstance(one.gold, int) else None
        return cls(one.task, one.method, gold, paper.profile, settings=tuple(sorted(one.settings.items())))

    def beside(self, method: str) -> "Row":
        """Another method's row under the same conditions."""
        return replace(self, method=method)


@dataclass(frozen=True)
class Cross:
    """Each of some methods on each of some tasks, at each budget, encoder and selector."""

    tasks: str
    methods: str
    gold: tuple[int, ...] = ()
    """Empty for each task's own budget."""
    encoders: tuple[str, ...] = ("",)
    selectors: tuple[str, ...] = ("",)


@dataclass(frozen=True)
class Study:
    name: str
    title: str
    seconds: float
    """A guess at one run on one slow core. It only starts the estimate of the time left."""
    crosses: tuple[Cross, ...] = ()
    profile: str = "light"
    trials: int = 0
    paper: str = ""
    """The paper whose experiments it repeats."""

    def rows(self, cross: Cross, own_gold: Mapping[str, int | None]) -> Iterator[Row]:
        """Encoders alternate, since only one process at a time encodes with each."""
        for task in cross.tasks.split():
            variants = cross.gold or [own_gold[task]], cross.selectors, cross.methods.split(), cross.encoders
            for gold, select, method, encoder in product(*variants):
                settings = (("select", select),) if select else ()
                yield Row(task, method, gold, self.profile, encoder, self.trials, settings)


@dataclass(frozen=True)
class Supervision:
    """A kind of cheap supervision, and the methods that use it."""

    title: str
    methods: str
    lead: str = ""
    """The method whose curves stand for it. It is named here, so that no test score chooses it."""


@dataclass(frozen=True)
class Design:
    """The studies, applied to the built-in methods and open tasks."""

    rows: Mapping[Row, Study]
    """Each with the first study that has it."""
    kinds: Mapping[str, str]
    """Each method's kind, such as `control`."""
    own_gold: Mapping[str, int | None]
    """Each task's default budget."""


OFF_MAIN = ("tap", "tap_placebo", "setfit", "fixmatch", "clean_validation")
"""The main study has every other method on each open task that it fits."""

_VOTED = "cssrs_llm sad semeval sms trec youtube"
_CURVED = "cssrs_llm sad semeval trec"
_TO_CODES = "baseline multitask rules rules_gold noisy_or full_labels"
_CLAIMED = "baseline multitask rules rules_joint full_labels"
_YANG = (
    "baseline pl_depression pl_anxiety pl_depression_anxiety pl_offtopic pl_placebo tap tap_placebo "
    "mvl_word_mask mvl_sent_mask mvl_beged mvl_ksum mvl_placebo"
)
_YANGS_BEST = "baseline pl_depression pl_placebo mvl_word_mask mvl_placebo"
_LARGER = ("roberta-base", "sentence-transformers/all-mpnet-base-v2")

MAIN = Study("main", "Every method on each task that it fits", 5, (Cross(f"{_VOTED} deli", "relabel+alone"),))
STUDIES = (
    MAIN,
    Study(
        "budgets",
        "Budgets of gold",
        6,
        (
            Cross(_CURVED, "baseline codebook relabel", (20, 100, 300)),
            Cross("epitome irf cssrs_posts", _TO_CODES, (20, 100)),
            Cross("epitome irf", "baseline", (300, 1000)),
            Cross("annomi p4g", f"{_TO_CODES} relabel", (4, 8, 20)),
            Cross("deli", "baseline relabel", (4, 8, 20)),
        ),
    ),
    Study(
        "selectors",
        "Which documents to label",
        6,
        (Cross("sad semeval trec", "baseline relabel", (40, 100, 200), selectors=("random", "cover", "uncertain")),),
    ),
    Study("wrench2021", "WRENCH's experiments", 12, paper="wrench2021"),
    Study(
        "tuned",
        "Medina Grespan et al., tuned",
        24,
        (Cross("epitome irf", _CLAIMED, (20, 100)), Cross("annomi p4g", _CLAIMED, (8,))),
        trials=8,
    ),
    Study(
        "encoders",
        "Larger frozen encoders",
        27,
        (
            Cross(_CURVED, "baseline codebook relabel", (100,), _LARGER),
            Cross("epitome irf", "baseline multitask rules noisy_or", (20,), _LARGER),
        ),
    ),
    Study("votes_finetuned", "Votes, fine-tuned", 90, (Cross(_VOTED, "baseline relabel", (100,)),), "finetune"),
    Study("yang_finetuned", "Yang et al., fine-tuned", 140, (Cross("cssrs_llm", _YANG, (500,)),), "finetune"),
    Study(
        "adapted",
        "Methods that encode the data anew",
        150,
        (Cross("sad semeval trec youtube", "setfit fixmatch"), Cross("cssrs cssrs_llm", "tap tap_placebo")),
    ),
    Study(
        "medina_finetuned",
        "Medina Grespan et al., fine-tuned",
        180,
        (Cross("epitome irf", "baseline multitask rules", (20,)),),
        "finetune",
    ),
    Study(
        "yang_bert",
        "Yang et al.'s best, on their encoder",
        500,
        (Cross("cssrs_llm", _YANGS_BEST, (500,), ("bert-base-uncased",)),),
        "finetune",
    ),
)

SUPERVISION = (
    Supervision(
        "Votes of rules, LLMs or other labellers",
        "relabel vote dawid_skene metal vote+then_gold vote+mixed vote+confident vote+cosine",
        "relabel",
    ),
    Supervision("Descriptions of the classes", "codebook", "codebook"),
    Supervision(
        "Document labels and logical rules, for codes on segments",
        "rules_gold noisy_or mil multitask rules rules_joint rules_codes rules_no_code semantic_loss",
        "rules_gold",
    ),
    Supervision("Users of related forums", "pl_depression pl_anxiety pl_depression_anxiety pl_offtopic"),
    Supervision("Unlabelled text", "self_training fixmatch tap"),
    Supervision("Views and pairs of the gold documents", "setfit mvl_word_mask mvl_sent_mask mvl_beged mvl_ksum"),
)
DESIGNED_HERE = (
    "relabel, codebook, rules_gold and the solver's recipe were designed on these tasks, with test scores in view. "
    "On your data they may gain less."
)
