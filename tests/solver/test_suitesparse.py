import hashlib
import io
import tarfile

import numpy as np
import pytest
import scipy.io
from scipy import sparse

from perfatlas.core.errors import Fault, InputError
from perfatlas.solver.matrices import suitesparse
from perfatlas.solver.matrices.suitesparse import CollectionConfig
from tests.loopback import serving

ROWS = [
    "Lab,tank,300,300,300,1,0,0,1,1,1,structural problem,301",
    "Lab,Tank,400,400,400,1,0,0,1,1,1,circuit simulation problem,400",
    "Other,tank,500,500,500,1,0,0,1,1,1,thermal problem,500",
    "Lab,tiny,5,5,5,1,0,0,1,1,1,structural problem,5",
    "Lab,wide,300,400,300,1,0,0,0,0,0,least squares problem,300",
    "Lab,wave,300,300,300,0,0,0,0,1,1,acoustics problem,300",
    "Lab,graph,300,300,300,1,1,0,0,1,1,undirected graph,300",
    "Lab,full,300,300,90000,1,0,0,0,1,1,dense problem,90000",
]
INDEX = "\n".join([str(len(ROWS)), "01-Jan-2024 00:00:00", *ROWS, ""]).encode()
TANK = "/MM/Lab/tank.tar.gz"


def archive(name, rows):
    """A diagonal matrix with one explicit zero, after its right-hand side."""
    places = (np.r_[:rows, 0], np.r_[:rows, 1])
    members = {"_b": np.ones((rows, 1)), "": sparse.coo_array((np.r_[1.0 : rows + 1, 0], places))}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for suffix, matrix in members.items():
            scipy.io.mmwrite(text := io.BytesIO(), matrix, symmetry="general")
            info = tarfile.TarInfo(f"{name}/{name}{suffix}.mtx")
            info.size = len(text.getvalue())
            tar.addfile(info, io.BytesIO(text.getvalue()))
    return packed.getvalue()


@pytest.fixture
def site(monkeypatch, tmp_path):
    monkeypatch.setenv("PERFATLAS_CACHE", str(tmp_path / "cache"))
    with serving(monkeypatch) as site:
        site.files |= {"/files/ssstats.csv": "/store/index", "/store/index": INDEX}
        site.files |= {TANK: archive("tank", 300), "/MM/Lab/Tank.tar.gz": archive("Tank", 400)}
        yield site


def chosen(site, **filters):
    config = CollectionConfig(mirror=f"{site.url}/", **filters)
    return suitesparse.choose(suitesparse.load_index(config), config)


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, "Lab/Tank Lab/tank Other/tank"),
        ({"names": ["tank"]}, "Lab/tank Other/tank"),
        ({"names": ["Lab/*"], "max_density": 1}, "Lab/Tank Lab/full Lab/tank"),
        ({"names": ["Lab/tiny"]}, "Lab/tiny"),
        ({"kinds": ["Circuit"]}, "Lab/Tank"),
        ({"min_rows": 1, "max_nonzeros": 300}, "Lab/tank Lab/tiny"),
    ],
)
def test_filters(site, filters, expected):
    assert [entry.matrix for entry in chosen(site, **filters)] == expected.split()


def test_a_larger_sample_holds_the_smaller_and_the_index_is_fetched_once(site):
    assert set(chosen(site, limit=1)) < set(chosen(site, limit=2)) < set(chosen(site, limit=3))
    assert site.requests.count("/store/index") == 1


@pytest.mark.parametrize(
    ("filters", "cause"),
    [
        ({"names": ["Lab/tinny"]}, "Did you mean 'Lab/tiny'"),
        ({"names": ["Lab/wide"]}, "not square"),
        ({"min_rows": 1000}, "no square matrix"),
    ],
)
def test_an_empty_choice_is_explained(site, filters, cause):
    with pytest.raises(InputError, match=cause):
        chosen(site, **filters)


def test_the_real_index_gives_the_papers_range(shared_data):
    index = suitesparse.read_index(shared_data / "suitesparse" / "ssstats.csv")
    assert (len(index), len(suitesparse.choose(index, CollectionConfig()))) == (2904, 1429)


@pytest.mark.parametrize("trouble", ["html", "truncate unannounced", 404])
def test_a_bad_index_is_not_cached(site, trouble):
    site.troubles["/store/index"] = [trouble] * 10
    with pytest.raises(Fault, match=r"solver\.collection\.index"):
        chosen(site)
    site.troubles.clear()
    assert len(chosen(site)) == 3


def test_downloads_are_cached_and_names_that_differ_in_case_kept_apart(site):
    entries = chosen(site, names=["Lab/?ank"])
    assert len({str(entry.archive).lower() for entry in entries}) == 2
    for entry in entries * 2:
        assert suitesparse.load(entry, site.url).diagonal().tolist() == list(range(1, entry.rows + 1))
    assert site.requests.count(TANK) == 1


def test_a_damaged_cache_is_fetched_again(site):
    (entry,) = chosen(site, names=["Lab/tank"])
    assert not suitesparse.is_retrieved(entry)
    sha256 = suitesparse.retrieve(entry, site.url)
    assert suitesparse.is_retrieved(entry)
    entry.archive.write_bytes(site.files[TANK][:-4] + bytes(4))
    assert not suitesparse.is_retrieved(entry)
    site.troubles[TANK] = ["truncate unannounced", 503, 403]
    assert suitesparse.retrieve(entry, site.url) == sha256
    assert entry.archive.read_bytes() == site.files[TANK]
    assert suitesparse.is_retrieved(entry)


@pytest.mark.parametrize("record", ["as 0.2.0 wrote it", "zeros"])
def test_a_sound_archive_is_not_fetched_again(site, record):
    (entry,) = chosen(site, names=["Lab/tank"])
    entry.archive.parent.mkdir(parents=True)
    entry.archive.write_bytes(site.files[TANK])
    sha256 = hashlib.sha256(site.files[TANK]).hexdigest()
    entry.archive.with_name("sha256").write_text("\0" * 65 if record == "zeros" else f"{sha256}\n")
    assert suitesparse.is_retrieved(entry) == (record != "zeros")
    assert suitesparse.retrieve(entry, site.url) == sha256
    assert suitesparse.is_retrieved(entry)
    assert TANK not in site.requests


@pytest.mark.parametrize(
    ("stored", "has_record", "fetches"),
    [
        (INDEX.replace(b"400,400,400", b"400,400,401"), True, 2),
        (INDEX[:-8], True, 2),
        (b"", True, 2),
        (INDEX.replace(b"thermal", bytes(7)), False, 2),
        (INDEX[:100], False, 2),
        (INDEX, False, 1),
    ],
    ids=["a digit", "cut short", "empty", "zeros, no record", "cut short, no record", "sound, no record"],
)
def test_only_a_damaged_index_is_fetched_again(site, stored, has_record, fetches):
    entries = chosen(site)
    path = suitesparse.index_file(CollectionConfig(mirror=site.url))
    path.write_bytes(stored)
    if not has_record:
        path.with_suffix(".sha256").unlink()
    assert chosen(site) == chosen(site) == entries
    assert site.requests.count("/store/index") == fetches


def test_an_archive_saved_by_hand_is_used(site):
    (entry,) = chosen(site, names=["Lab/tank"])
    entry.archive.parent.mkdir(parents=True)
    entry.archive.write_bytes(site.files.pop(TANK))
    assert suitesparse.load(entry, site.url).shape == (300, 300)


def test_a_matrix_that_contradicts_the_index_is_rejected(site):
    (entry,) = chosen(site, names=["Lab/tank"])
    site.files[TANK] = archive("tank", 299)
    with pytest.raises(Fault, match=r"299 × 299 .* index lists Lab/tank as 300"):
        suitesparse.retrieve(entry, site.url)
    assert not entry.archive.exists()
