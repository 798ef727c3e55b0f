"""A tiny encoder with random weights, with which a method can be tried in seconds and with no download."""

import re
import string
from collections.abc import Iterable
from pathlib import Path

import torch


def write_tiny_encoder(folder: Path, texts: Iterable[str], width: int = 32) -> Path:
    """A one-layer BERT whose vocabulary is the words of these texts, and single letters for the rest."""
    import transformers

    transformers.logging.disable_progress_bar()
    words = sorted({word for text in texts for word in re.findall(r"\w+", text.lower())})
    letters = [*string.ascii_lowercase, *string.digits]
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.punctuation, *letters, *(f"##{c}" for c in letters)]
    vocabulary = {piece: i for i, piece in enumerate(dict.fromkeys([*pieces, *words]))}
    config = transformers.BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=width,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=width,
        hidden_dropout_prob=0.0,
        attention_probs_dropout_prob=0.0,
    )
    with torch.random.fork_rng(devices=[]):
        model = transformers.BertModel(config)
    # Drawn here, so that the weights do not depend on how a version of transformers initialises them.
    generator = torch.Generator().manual_seed(0)
    for name, weight in sorted(model.named_parameters(), key=lambda item: item[0]):
        if weight.dim() == 2:
            weight.data.normal_(
                0, 0.02 if "position" in name or "token_type" in name else width**-0.5, generator=generator
            )
    model.save_pretrained(folder)
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return folder
