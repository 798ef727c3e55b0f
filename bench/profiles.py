"""Profiles: named sets of settings. docs/methods.md says how they were chosen."""

from collections.abc import Mapping

from bench.exceptions import InputError, unknown
from bench.settings import Values

_LIGHT_LABELS: Values = {
    "encoder": "all-MiniLM-L6-v2",
    "fine_tune": False,
    "pooling": "all_layers",
    "long_segments": "windows",
    "max_passages": 0,
    "standardise": True,
    "weigh_layers": True,
    "solver": "lbfgs",
    "lr": 1e-3,
    "lr_warmup": 0.1,
    "lr_decay": True,
    "l2_penalty": 0.3,
    "mixed_steps": True,
    "min_epoch_steps": 40,
    "epochs": 12,
    "first_stage": 0.25,
    "earliest_epoch": 1.0,
    "calibration": "full",
    "calibration_folds": 3,
    "validate_teachers": False,
    "refit": True,
    "labels_of_u": True,
    "rules_train_label": False,
}
_LIGHT_CODES: Values = {
    **_LIGHT_LABELS,
    "context": True,
    "solver_tolerance": 1e-4,  # the objective sums over many more units
    "shared_width": 64,
    "lr": 3e-3,
    "l2_penalty": 0.5,
    "step_segments": 256,
    # For those who set context_layers.
    "context_heads": 4,
    "context_feed_forward": 192,
}
_FINETUNE: Values = {
    "fine_tune": True,
    "context": False,
    "solver": "adam",
    "calibration_folds": 0,
    "encoder_lr": 1e-4,
    "train_embeddings": False,
    "weight_decay": 0.01,
    "batch_size": 8,
    "step_tokens": 1024,
}
_PAPER_LABELS: Values = {"calibration": "temperature"}
_PAPER_CODES: Values = {
    **_PAPER_LABELS,
    "encoder": "roberta-base",
    "fine_tune": False,
    "pooling": "last_four",
    "max_tokens": 512,
    "context_layers": 2,
    "dropout": 0.2,
    "lr": 2e-4,
    "weight_decay": 0.01,
    "batch_size": 16,
    "epochs": 150,
    "patience": 50,
    "class_weights": True,
}
PROFILES: Mapping[str, tuple[Values, Values]] = {
    "paper": (_PAPER_LABELS, _PAPER_CODES),
    "light": (_LIGHT_LABELS, _LIGHT_CODES),
    "finetune": (
        {**_LIGHT_LABELS, **_FINETUNE, "epochs": 3, "min_epoch_steps": 34, "trained_layers": 3},
        {**_LIGHT_CODES, **_FINETUNE, "epochs": 4, "min_epoch_steps": 25, "uncoded_epochs": 4, "step_segments": 32},
    ),
}


def profile_settings(profile: str, codes: bool) -> Values:
    """A profile's settings for a task with codes, or for one with labels alone."""
    if profile not in PROFILES:
        raise InputError(unknown("profile", profile, PROFILES))
    return PROFILES[profile][codes]
