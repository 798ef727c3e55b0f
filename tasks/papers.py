"""The papers' experiments, with their published figures. These are quoted, and never reproduced results."""

from bench import Claim, Experiment, FairTest, Paper, Values

_MACRO = ("macro_precision", "macro_recall", "macro_f1")
_YANG_TABLE_2 = {
    "baseline": (0.436, 0.424, 0.427),
    "tap": (0.439, 0.445, 0.432),
    "mvl_word_mask": (0.464, 0.466, 0.463),
    "mvl_sent_mask": (0.380, 0.409, 0.383),
    "mvl_beged": (0.384, 0.422, 0.401),
    "mvl_ksum": (0.384, 0.422, 0.401),
    "pl_depression": (0.535, 0.480, 0.498),
    "pl_anxiety": (0.495, 0.469, 0.478),
    "pl_depression_anxiety": (0.473, 0.456, 0.463),
    "pl_offtopic": (0.475, 0.462, 0.460),
    "offtopic_gold": (0.418, 0.406, 0.408),
}
_YANG_TABLE_4 = {"bert-base-uncased": 0.427, "xlnet-base-cased": 0.422, "roberta-base": 0.408}
_YANG_TABLE_5 = {"1:5": 0.398, "1:2": 0.463, "1:1": 0.434, "2:1": 0.441, "5:1": 0.442}
_YANG_CLAIMS = {
    "pl_depression": ("Pseudo-labels from r/depression help", "pl_placebo"),
    "pl_anxiety": ("Pseudo-labels from r/Anxiety help", "pl_offtopic"),
    "pl_depression_anxiety": ("Both forums together help", "pl_placebo"),
    "pl_offtopic": ("Users of other forums, as low risk, help", ""),
    "mvl_word_mask": ("A view with masked words helps", "mvl_placebo"),
    "tap": ("Task-adaptive pre-training helps a little", "tap_placebo"),
}
_YANG_VIEWS = {"mvl_sent_mask": "masked sentences", "mvl_beged": "first and last sentences", "mvl_ksum": "K sentences"}


class Yang2021(Paper):
    name = "yang2021"
    citation = "Yang, Zhang and Muresan 2021, arXiv 2106.02792"
    task = "clpsych_a"
    note = "The published figures are from one seed on 125 test users."
    metric = "macro_f1"
    fair_test = FairTest(
        "a task of suicide risk, with a trained encoder", ("cssrs", "cssrs_llm", "cssrs_posts"), trained_encoder=True
    )
    stand_ins = dict.fromkeys(("depression", "anxiety"), "260 posts of the Reddit Mental Health Dataset")
    claims = (
        *(
            Claim(text, method, _YANG_TABLE_2[method][2] - _YANG_TABLE_2["baseline"][2], control=control)
            for method, (text, control) in _YANG_CLAIMS.items()
        ),
        *(
            Claim(f"A view of {view} hurts", "baseline", _YANG_TABLE_2["baseline"][2] - _YANG_TABLE_2[name][2], name)
            for name, view in _YANG_VIEWS.items()
        ),
    )
    experiments = (
        *(
            Experiment("Methods (table 2)", method, published=dict(zip(_MACRO, scores, strict=True)))
            for method, scores in _YANG_TABLE_2.items()
        ),
        *(
            Experiment("Share of added users (table 1)", "pl_depression", {"share": share}, {}, True, 0.5)
            for share in (0.02, 0.04, 0.08, 0.16, 0.32)
        ),
        *(
            Experiment("Depression : anxiety (table 5)", "pl_depression_anxiety", {"mix": mix}, {"macro_f1": score})
            for mix, score in _YANG_TABLE_5.items()
        ),
        *(
            Experiment("Encoders (table 4)", "baseline", {"encoder": encoder}, {"macro_f1": score})
            for encoder, score in _YANG_TABLE_4.items()
        ),
    )


_MEDINA_COLUMNS = ("coded_micro_f1", "document_f1", "violations/no_code", "violations/codes", "violations/joint")
_MEDINA = {
    "Methods (tables 4 to 6)": {
        "baseline": (0.432, 0.137, 41.4, 2.2, 30.8),
        "multitask": (0.465, 0.506, 74.6, 1.9, 11.6),
        "rules": (0.500, 0.475, 27.2, 0.0, 0.6),
    },
    "Ablations (tables 7 to 9)": {
        "rules_no_code": (0.477, 0.458, 9.4, 0.0, 2.0),
        "rules_codes": (0.454, 0.452, 118.2, 0.0, 9.6),
        "rules_joint": (0.497, 0.488, 68.4, 1.8, 8.4),
    },
}


class Medina2023(Paper):
    name = "medina2023"
    citation = "Medina Grespan et al. 2023, ACL"
    task = "safeut"
    note = "The published figures are means of five seeds, and every row uses an adapted encoder."
    metric = "coded_micro_f1"
    fair_test = FairTest(
        "codes and a document label, both sides tuned alike and, for a claim about F1, a budget at which full_labels "
        "gains at least the published effect",
        codes_and_label=True,
        tuned=True,
        ceiling="full_labels",
    )
    stand_ins = {"unlabelled": "the task's own training text and pool, for the authors' 2 million utterances"}
    claims = (
        Claim("Document labels help the codes, by multi-task learning", "multitask", 0.465 - 0.432),
        Claim("Rules help beyond multi-task learning", "rules", 0.500 - 0.465, "multitask"),
        Claim("The joint rules alone help beyond multi-task learning", "rules_joint", 0.497 - 0.465, "multitask"),
        Claim("Rules make the codes more consistent", "rules", against="multitask", violations="codes"),
        Claim("Rules make codes and label more consistent", "rules", against="multitask", violations="joint"),
    )
    experiments = tuple(
        Experiment(table, f"tap+{method}", published=dict(zip(_MEDINA_COLUMNS, figures, strict=True)))
        for table, rows in _MEDINA.items()
        for method, figures in rows.items()
    )


_WRENCH_TASKS = {"youtube": "micro_f1", "sms": "f1/spam", "trec": "micro_f1", "semeval": "micro_f1"}
_WRENCH_VALIDATION = (120, 500, 500, 178)
_WRENCH: tuple[tuple[str, Values, str, tuple[float, ...]], ...] = (
    ("vote+alone", {}, "", (0.8400, 0.2397, 0.6080, 0.7733)),
    ("dawid_skene+alone", {"smoothing": 0}, "", (0.8320, 0.0494, 0.5000, 0.7100)),
    ("metal+alone", {}, "MeTaL, tuned", (0.8400, 0.0706, 0.5760, 0.7100)),
    ("vote", {}, "OTHER ENCODER: RoBERTa, fine-tuned", (0.9656, 0.9417, 0.6628, 0.8400)),
    ("vote+cosine", {}, "OTHER ENCODER: RoBERTa, fine-tuned", (0.9760, 0.9667, 0.7796, 0.8620)),
    ("baseline", {}, "OTHER ENCODER: RoBERTa, fine-tuned on all gold", (0.9568, 0.9631, 0.9668, 0.9323)),
    (
        "relabel",
        {},
        "OTHER METHOD: the best of 24 or more, which validate on that much gold",
        (0.9800, 0.9802, 0.8236, 0.8877),
    ),
)


class Wrench2021(Paper):
    name = "wrench2021"
    citation = "Zhang et al. 2021, arXiv 2109.11377"
    task = ",".join(_WRENCH_TASKS)
    profile = "light"
    note = (
        "The figures are from the authors' repository (August 2021). Methods on votes train on no gold, and validate "
        "on the whole validation split. micro_f1 is accuracy."
    )
    experiments = tuple(
        Experiment(
            task,
            method,
            settings if method in ("baseline", "relabel") else {**settings, "calibration_folds": 0},
            {metric: figures[i]},
            task=task,
            gold=_WRENCH_VALIDATION[i] if method == "relabel" else "all",
            beside=beside,
        )
        for i, (task, metric) in enumerate(_WRENCH_TASKS.items())
        for method, settings, beside, figures in _WRENCH
    )
