"""The cache of frozen segment vectors, shared between methods, seeds and processes.

A shard holds hashes of segments and their vectors, never text. It is named by its checksum, so a damaged one is
noticed, removed and encoded again.
"""

import hashlib
import os
import zlib
from collections.abc import Callable, Iterable, Sequence, Set
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from bench.data.documents import Segment
from bench.display.console import progress
from bench.storage import cache_folder, lock, replacing

Vectors = NDArray[np.float32]
_SHARD = 2048
_KEY = np.dtype("V16")


def _key(segment: Segment) -> bytes:
    return hashlib.blake2b(f"{segment.role or ''}\0{segment.text}".encode(), digest_size=_KEY.itemsize).digest()


def _name(keys: NDArray[np.uint8], vectors: Vectors) -> str:
    return f"{hashlib.sha256(keys.data).hexdigest()[:16]}-{zlib.crc32(vectors.data):08x}.safetensors"


@lru_cache(maxsize=1024)
def _rows_of(path: str, _version: tuple[int, int]) -> dict[bytes, int]:
    """Key → its row in a shard."""
    with safe_open(path, "numpy") as shard:
        return {key: row for row, key in enumerate(shard.get_tensor("keys").view(_KEY).ravel().tolist())}


@lru_cache(maxsize=1024)
def _check(path: str, version: tuple[int, int]) -> None:
    """Tests a shard's checksum, once for each version of the file."""
    if _name(np.frombuffer(b"".join(_rows_of(path, version)), np.uint8), _mapped(path)) != Path(path).name:
        raise ValueError("The shard is damaged.")


def _mapped(path: str) -> Vectors:
    """A shard's vectors, of which only the rows that are used are read from the disk."""
    with safe_open(path, "pt") as shard:
        vectors: Vectors = shard.get_tensor("vectors").numpy()
    return vectors


def _read(path: str, wanted: Set[bytes]) -> Iterable[tuple[bytes, Vectors]]:
    """The wanted vectors that a shard has, if it is whole."""
    try:
        status = os.stat(path)  # noqa: PTH116, since a `Path` for each shard takes longer than the rest
        rows = _rows_of(path, version := (status.st_mtime_ns, status.st_size))
        if keys := wanted & rows.keys():
            _check(path, version)
            vectors = _mapped(path)
            return [(key, vectors[rows[key]]) for key in keys]
    except (SafetensorError, OSError, ValueError):
        Path(path).unlink(missing_ok=True)
    return ()


def cached_vectors(space: str, segments: Sequence[Segment], encode: Callable[[list[Segment]], Vectors]) -> Vectors:
    """A vector for each segment, encoding only those that the cache lacks. `space` names all else they depend on."""
    missing: dict[bytes, list[int]] = {}
    for place, segment in enumerate(segments):
        missing.setdefault(_key(segment), []).append(place)
    table, folder = np.empty((0, 0), np.float32), cache_folder("features", space)

    def take(vectors: Iterable[tuple[bytes, Vectors]]) -> None:
        nonlocal table
        for key, vector in vectors:
            if not len(table):
                table = np.empty((len(segments), len(vector)), np.float32)
            for place in missing.pop(key):
                table[place] = vector

    def collect() -> None:
        for path in sorted(entry.path for entry in os.scandir(folder) if entry.name.endswith(".safetensors")):
            if missing:
                take(_read(path, missing.keys()))

    collect()
    if missing:
        with lock("features", space):
            collect()  # another process may have encoded them while this one waited
            # Shards of like length leave attention almost nothing to pad.
            order = sorted(missing, key=lambda key: -len(segments[missing[key][0]].text))
            with progress("Encoding", len(order)) as advance:
                for start in range(0, len(order), _SHARD):
                    keys = order[start : start + _SHARD]
                    vectors = encode([segments[missing[key][0]] for key in keys])
                    take(zip(keys, vectors, strict=True))
                    _write(space, keys, vectors)
                    advance(len(keys))
    return table


def _write(space: str, shard: list[bytes], vectors: Vectors) -> None:
    keys = np.frombuffer(b"".join(shard), np.uint8).reshape(len(shard), -1)
    with replacing(cache_folder("features", space) / _name(keys, vectors)) as scratch:
        scratch.write_bytes(save({"keys": keys, "vectors": vectors}))
