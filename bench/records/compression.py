"""How a record's file keeps its two long tables: as JSON, compressed by zlib and written in Base64."""

import base64
import json
import zlib
from collections.abc import Mapping
from itertools import accumulate, pairwise
from typing import Any

_TABLES = ("labellers", "documents")
_RISING = ("position", "group")
"""The columns of `documents` that are kept as steps from each entry to the next, which repeat far more."""


def compact_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def packed(record: Mapping[str, Any]) -> dict[str, Any]:
    """A record as its file has it."""
    steps = {name: [b - a for a, b in pairwise([0, *record["documents"][name]])] for name in _RISING}
    content = {**record, "documents": record["documents"] | steps}
    for name in filter(content.get, _TABLES):
        content[name] = base64.b64encode(zlib.compress(compact_json(content[name]).encode(), 9)).decode()
    return content


def unpacked(content: Mapping[str, Any]) -> Mapping[str, Any]:
    """The inverse of `packed`, which leaves plain tables as they are."""
    names = (name for name in _TABLES if isinstance(content.get(name), str))
    tables = {name: json.loads(zlib.decompress(base64.b64decode(content[name]))) for name in names}
    for name in _RISING if "documents" in tables else ():
        tables["documents"][name] = list(accumulate(tables["documents"][name]))
    return {**content, **tables}
