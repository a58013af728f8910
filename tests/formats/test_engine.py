from pathlib import Path

from perfatlas.locality.engine.store import read_profile
from tests.locality.naive import listed


def test_profile_version_1():
    """Two threads: one touched addresses 0, 8, 64, 0, 0; the other 4096 twice, before it was cut."""
    profile = read_profile(Path(__file__).parent / "v1" / "profile.parquet")
    assert listed(profile.histograms[1]) == (4, [(0, 2), (2, 1)])
    assert listed(profile.histograms[64]) == (3, [(0, 3), (1, 1)])
    assert profile.cache_misses == (3,) * 14
    assert (profile.status, profile.cut, profile.details) == ("cut", "time limit", {"tracer": "valgrind"})
    assert [(part.process, part.thread, part.accesses) for part in profile.parts] == [
        ("a", 1, 5),
        ("a", 2, 2),
    ]
