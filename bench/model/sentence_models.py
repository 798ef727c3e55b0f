"""How a sentence-transformers model says that it is to be read: its pooling, and its prompts."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.exceptions import InputError

KEPT_READING = "bench_reading"
"""The key of config.json under which a trained or saved copy of such a model keeps its `Reading`."""
_POOLINGS = {"cls": "cls", "mean": "mean", "mean_sqrt_len_tokens": "mean", "max": "max", "lasttoken": "last"}
"""Their name → ours. A cosine does not see a vector's length, so dividing by the root of the length is the mean."""
_POOLINGS |= {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max"}  # in older files
_WAY_OUT = "Name another encoder or, to read its transformer alone, a copy of its folder without modules.json."


@dataclass(frozen=True)
class Reading:
    """An encoder's pooling and prompts. The defaults are for one that declares nothing."""

    pooling: str = "mean"
    query_prompt: str = ""
    document_prompt: str = ""
    default_prompt: str = ""


def _load(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _pooling(folder: Path, name: str) -> str:
    modules = {module["type"].rpartition(".")[2]: module["path"] for module in _load(folder / "modules.json")}
    if others := modules.keys() - {"Transformer", "Pooling", "Normalize"}:
        raise InputError(f"The encoder '{name}' has a {min(others)} module, which would be left out. {_WAY_OUT}")
    config = _load(folder / modules["Pooling"] / "config.json")
    ticked = [key.removeprefix("pooling_mode_") for key in config if key.startswith("pooling_mode_") and config[key]]
    named = config.get("pooling_mode") or ticked
    modes = [named] if isinstance(named, str) else named
    if len(modes) != 1 or modes[0] not in _POOLINGS or not config.get("include_prompt", True):
        raise InputError(
            f"The encoder '{name}' pools otherwise than by one of the first, last, mean or largest of all tokens. "
            f"{_WAY_OUT}"
        )
    return _POOLINGS[modes[0]]


def declared_reading(folder: Path, name: str) -> Reading:
    """The reading in a folder's sentence-transformers files. It refuses a model that cannot be read as they say."""
    if not (folder / "modules.json").is_file():
        return Reading()
    try:
        path = folder / "config_sentence_transformers.json"
        config = _load(path) if path.is_file() else {}
        prompts = config.get("prompts") or {}
        usual = prompts.get(config.get("default_prompt_name")) or ""
        document = next(filter(None, map(prompts.get, ("document", "passage", "corpus"))), usual)
        return Reading(_pooling(folder, name), prompts.get("query") or usual, document, usual)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        raise InputError(
            f"The sentence-transformers files of '{name}' are missing or damaged. Download or save it again."
        ) from None
