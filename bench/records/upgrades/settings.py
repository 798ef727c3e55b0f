"""The settings in a record or a saved model of formats 1 to 3."""

from bench.settings import DEFAULTS, SHARED, Value, Values

_ADDED_IN_FORMAT = {
    1: "encoder fine_tune pooling max_tokens passage_words max_passages cleaning apostrophes standardise "
    "context_layers context_width context_heads context_feed_forward context_dropout dropout lr weight_decay "
    "batch_size uncoded_batch_size epochs first_stage patience class_weights label_noise precision token_budget "
    "compile",
    2: "long_segments shared_width encoder_lr train_embeddings lr_warmup lr_decay l2_penalty mixed_steps "
    "uncoded_epochs step_segments min_epoch_steps earliest_epoch calibration labels_of_u rules_train_label",
    3: "weigh_layers select labellers refit trained_layers weak_batches step_tokens",
}


def upgraded_settings(stored: Values, version: int) -> dict[str, Value]:
    """Where a plug-in's setting has a name that the engine took later, adds the engine's default as `shared.NAME`."""
    known = " ".join(names for added, names in _ADDED_IN_FORMAT.items() if added <= version).split()
    return {**{f"{SHARED}.{name}": DEFAULTS[name] for name in stored if name in DEFAULTS.keys() - known}, **stored}
