"""Every stored JSON file says which version of its format it has."""

import json
from pathlib import Path
from typing import Any

from bench.exceptions import InputError


class NewerFormat(InputError):
    """A file that a later release wrote."""


def read_stored(path: Path, kind: str, newest: int) -> dict[str, Any]:
    """A stored file's JSON. Raises OSError or ValueError where the file is absent or damaged."""
    content = json.loads(path.read_text(encoding="utf-8-sig"))
    if not isinstance(content, dict):
        raise ValueError("not an object")
    if isinstance(content.get("format"), int) and content["format"] > newest:
        raise NewerFormat(f"{path} has {kind} format {content['format']}, from a newer release. Upgrade weaksup-bench.")
    return content
