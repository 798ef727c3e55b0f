import os
import stat
from pathlib import Path

import numpy as np
import pytest

from bench import Segment
from bench.model.features import cached_vectors


@pytest.fixture
def vectors(monkeypatch):
    """Returns the first column of the vectors, and the texts that had to be encoded."""
    monkeypatch.setenv("BENCH_CACHE", "cache")

    def look_up(*texts):
        encoded = []

        def encode(segments):
            encoded.extend(segment.text for segment in segments)
            return np.array([[len(segment.text)] * 8 for segment in segments], np.float32)

        return cached_vectors("space", list(map(Segment, texts)), encode)[:, 0].tolist(), sorted(encoded)

    return look_up


def test_each_text_is_encoded_once(vectors):
    assert vectors("a", "bb", "a") == ([1, 2, 1], ["a", "bb"])
    assert vectors("ccc", "bb") == ([3, 2], ["ccc"])


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:-40] + b"\xff" + data[-39:]])
def test_a_damaged_entry_is_rebuilt(vectors, damage):
    vectors("a", "bb")
    (shard,) = Path("cache").rglob("*.safetensors")
    shard.write_bytes(damage(shard.read_bytes()))
    assert vectors("a", "bb") == ([1, 2], ["a", "bb"])


@pytest.mark.skipif(os.name != "posix", reason="file modes are POSIX's")
def test_the_cache_is_private(vectors):
    vectors("a")
    assert stat.S_IMODE(Path("cache/features").stat().st_mode) == 0o700
