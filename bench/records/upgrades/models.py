"""Saved models of formats 1 to 3."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bench.exceptions import InputError
from bench.records.upgrades.labellers import upgraded_labeller
from bench.records.upgrades.settings import upgraded_settings
from bench.storage import digest

_BUILT_IN_BEFORE_FORMAT_3 = (
    "alone baseline clean_validation constrained cosine dawid_skene document_only fixmatch full_labels linear majority "
    "metal mil multitask mvl_beged mvl_ksum mvl_placebo mvl_sent_mask mvl_word_mask noisy_or offtopic_gold pl_anxiety "
    "pl_depression pl_depression_anxiety pl_offtopic pl_placebo relabel rules rules_codes rules_joint rules_no_code "
    "self_training semantic_loss setfit tap tap_placebo tfidf then_gold vote wrong_rule"
)
_ASSUMED_UNANSWERED = 0.05
"""These formats do not say how many of the task's units had no vote. A cohort may lack a few, and not many."""


def with_checksum(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    """A model.json that ends with a checksum of itself, which format 1 does not have."""
    return {"checksum": digest(stored), **stored} if stored.get("format") == 1 else stored


def upgraded_manifest(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    """A whole model.json in format 4."""
    if (version := stored.get("format")) not in (1, 2, 3):
        return stored
    manifest = {**stored, "format": 4, "old_plug_ins": True, "settings": upgraded_settings(stored["settings"], version)}
    manifest["labellers"] = {name: upgraded_labeller(one) for name, one in stored.get("labellers", {}).items()}
    manifest["unanswered"] = dict.fromkeys(stored["trained"], _ASSUMED_UNANSWERED)
    if version < 3:
        manifest["plug_ins"] = [name for name in stored["sources"] if name not in _BUILT_IN_BEFORE_FORMAT_3.split()]
    if version == 1:
        import torch

        # It predicted in bf16 on a GPU alone, and has the checksums of its weights alone.
        manifest |= {"precision": "bf16" if torch.cuda.is_available() else "fp32", "lists_every_file": False}
    return manifest


def require_tokenizer_config(encoder: Path) -> None:
    """Refuses an encoder of format 1 that has lost its tokenizer_config.json, where that changes its predictions.

    Without that file, BERT's tokenizer lowers the case. Some encoders never had it, and were trained that way.
    """
    if (encoder / "tokenizer_config.json").is_file():
        return
    if (tokenizer := encoder / "tokenizer.json").is_file():
        is_lost = (json.loads(tokenizer.read_bytes()).get("normalizer") or {}).get("lowercase") is False
    else:
        is_lost = (encoder / "special_tokens_map.json").is_file()  # transformers writes the two together
    if is_lost:
        raise InputError(
            f"{encoder} has no tokenizer_config.json, and the predictions depend on it. Copy the model again. "
            "If its encoder never had that file, create it with the content {}."
        )
