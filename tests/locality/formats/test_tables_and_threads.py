"""The general route, the formats that resemble one another, and threads."""

import io
import struct
import warnings
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfatlas.core.errors import InputError
from perfatlas.locality import reuse_histogram
from perfatlas.locality.formats import ReadOptions, profile_file, read_records
from perfatlas.locality.study.config import LocalityConfig
from perfatlas.locality.study.suite import entries

pytestmark = pytest.mark.filterwarnings("error")
KEYS = (0x7FA000 + 8 * np.random.default_rng(0).integers(0, 30, 60)).tolist()


def lines(line, header=""):
    return (
        header + "".join(line.format(a=a, i=i, gap=i * 7 % 5, t=i % 2) + "\n" for i, a in enumerate(KEYS))
    ).encode()


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def drmemtrace(*records):
    return b"".join(struct.pack("<HHQ", *record) for record in [(25, 0, 4), *records, (26, 0, 0)])


def addresses(data):
    return np.concatenate([batch for batch, _ in read_records(io.BytesIO(data), "t")]).tolist()


@pytest.fixture
def profile(tmp_path):
    def profile(data, **options):
        (tmp_path / "t").write_bytes(data)
        return profile_file(tmp_path / "t", 1, ReadOptions(**options))

    return profile


FORMS = {
    "decimal": lines("{a}"),
    "hexadecimal": lines("{a:X}"),
    "operation first": lines("LD {a}"),
    "operation last": lines("{a:#x}\tWRITE"),
    "with a size": lines("R {a:#x}, 8"),
    "instructions": lines("I 400{i}\nW {a:x}"),
    "csv": lines("{i}.5,read,{a},8", "Run of May\n\nTime,Type,Address,Size (B)\n"),
    "shaped like memtrace": lines("{i},R,{a},8", "time,op,address,size\n"),
    "shaped like dinero": lines("{t} {a:x}", "op addr\n"),
    "an error cell": lines("#N/A,{a}", "time,address\n").replace(b"#N/A", b"1", 50),
    "quoted": lines('"{i}";"a;b";"{a:#x}";', '"";"note";"Virtual address";\r\n') + b";;;\n",
    "empty first cell": lines("\t{a}", "note\taddr\n"),
    "header in a comment": lines("0x40{i} {a:#x}", "# pc addr\n"),
    "joined files": lines("{i},{a}", "n,addr\n").replace(b"\n9,", b"\nn,addr\n9,"),
    "pin with threads": lines("0x401000: W {a:#x}; TID: 7"),
    "extended dinero": lines("i 401000 4\nw {a:x} 10"),
    "memtrace_simple": lines(
        "0x401000:  3, rep stos\n{a:#018x}:  8, w", "Format: <data address>: <data size>\n"
    ),
    "ramulator": lines("{gap} {a}"),
    "npy": npy(np.array(KEYS, ">u4")),
    "dramsim3": lines("{a:#X} READ  {i}").replace(b"READ  7", b"P_MEM_WR 7"),
    "dramsim2": lines("0x401000 IFETCH {i}\n{a:#x} WRITE {i}"),
    "pandas": lines("{i},R,{a}", ",op,address\n"),
    "cloudsuite": b"".join(struct.pack("<Q48xQ32x", 0x401000, a) for a in KEYS),
}


@pytest.mark.filterwarnings("ignore:.*lines skipped")
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_addresses(form):
    assert addresses(FORMS[form]) == KEYS


@pytest.mark.parametrize(
    "data",
    [
        b"".join(struct.pack("<IQIq", i, a // 8, 99, -1) for i, a in enumerate(KEYS)),
        b"".join(struct.pack("<IQIq", i, a // 8 % 64 << 58 | 5, 99, -1) for i, a in enumerate(KEYS)),
        ("n,object\n" + "".join(f"{i},{a // 8}\n" for i, a in enumerate(KEYS))).encode(),
        lines("{i},{a}", "n,key\n").replace(b"\n9,", b"\nn,key\n9,"),
    ],
    ids=["oracleGeneral", "ids in the top bits", "table", "joined tables"],
)
def test_objects_share_no_cache_line(tmp_path, data):
    (tmp_path / "t").write_bytes(data)
    expected = reuse_histogram(KEYS)
    for found in profile_file(tmp_path / "t", 4096).histograms.values():
        assert (found.distinct, found.distances @ found.counts) == (
            len(set(KEYS)),
            expected.distances @ expected.counts,
        )


def test_sizes_and_second_accesses():
    assert next(read_records(io.BytesIO(FORMS["extended dinero"]), "t"))[1][0] == 16
    assert next(read_records(io.BytesIO(lines("r {a:x} 16")), "t"))[1][0] == 16
    assert addresses(lines("{gap} {a}") + b"2 100000 200000\n")[-2:] == [100000, 200000]
    assert next(read_records(io.BytesIO(lines("{a:#x} READ 8")), "t"))[1][0] == 8  # and no cycle
    assert addresses(b"M 0x10\nR 0x20\n") == [16, 16, 32]


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (lines("{i} 0x40{i} {a:x} any text"), {"columns": "address=3"}),
        (lines("{i},{a}", "when,where\n"), {"columns": "where"}),
        (lines("{i},{a}", "when,where\n"), {"columns": "address=2", "address_base": 16}),
        (lines('"/page, {a}",{i}'), {"columns": "key=1"}),
        (lines("{i},user:{a},70000", "time,key,size\n"), {}),
        (lines("k{a}").translate(bytes.maketrans(b"0123456789", b"ghjnopquyz")), {"columns": "key=1"}),
        (lines("user:{a}"), {"columns": "key=1"}),
        (lines("10:00:{i} user:{a}", "time key\n"), {}),
        (lines("2 {a}"), {"format": "ramulator"}),
    ],
)
def test_options_settle_what_the_content_does_not(profile, data, options):
    found, expected = profile(data, **options).histograms[1], reuse_histogram(KEYS)
    assert (found.accesses, found.distances @ found.counts) == (60, expected.distances @ expected.counts)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (lines("0x40{i} {a:#x}"), {}, "no header that says what the columns"),
        (lines("{a},{a}", "vaddr,paddr\n"), {}, "'vaddr' or 'paddr'"),
        (lines("{a}") + b"1 2\n", {}, "line 61: '1 2' is not a table record"),
        (lines("R {a}") + b"Q 5\n", {}, "line 61"),
        (lines("{a}") + b"18446744073709551616\n", {}, "line 61"),
        (lines("{t} {a}\n2 {a}"), {}, "may not be Dinero: its addresses look decimal"),
        (lines("{gap}0 {a} {a}"), {}, "--format ramulator"),
        (lines("{t} {a} {a}"), {}, "--format ramulator"),
        (lines("{gap} {a:x}"), {}, "may not be Dinero: many lines have labels"),
        (lines("  1  0:  7 read   8 byte(s) @ {a:#x} by PC 0x1"), {}, "view tool"),
        (struct.pack("<4Q", 0xC040 << 48, 2 << 61 | 7, 3 << 61 | 7, 0), {}, "raw drmemtrace"),
        (np.random.default_rng(0).bytes(999), {}, r"unknown binary data\. Convert"),
        (npy(np.ones(3)), {}, "float64"),
        (npy(KEYS)[:-8], {}, "truncated"),
        (lines("{a}"), {"columns": "address=2"}, "no column 2"),
        (lines("{a}"), {"columns": "size=1"}, "name the column of `address`"),
        (lines("{a}"), {"format": "dinnero"}, "Did you mean 'dinero'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_ambiguous_or_foreign_is_named(profile, data, options, message):
    with pytest.raises(InputError, match=message):
        profile(data, **options)


@pytest.mark.parametrize(
    "data",
    [
        lines("0x1: R {a:#x} 8 [thread {t}]"),
        lines("{t},{a}", "tid,addr\n"),
        drmemtrace(*(record for i, a in enumerate(KEYS) for record in [(22, 4, 5 + i % 2), (0, 8, a)])),
    ],
    ids=["pin", "table", "drmemtrace"],
)
def test_threads_are_merged_with_a_warning_or_kept_apart(profile, data):
    with pytest.warns(match="2 threads were merged"):
        assert profile(data).histograms[1].distinct == len(set(KEYS))
    assert profile(data, per_thread=True).histograms[1].distinct == len(set(KEYS[::2])) + len(set(KEYS[1::2]))


def test_a_trace_of_cache_misses_says_so(profile):
    with pytest.warns(match="only cache misses"):
        profile(drmemtrace((28, 9, 0x140), (0, 8, 64)))


def test_a_drmemtrace_folder_is_one_workload(tmp_path):
    (folder := tmp_path / "drmemtrace.app.1.2.dir" / "trace").mkdir(parents=True)
    for thread, records in enumerate([[(0, 8, 64), (1, 8, 64)], [(0, 8, 64)], []]):
        (folder / f"drmemtrace.app.{thread}.9.trace").write_bytes(drmemtrace((22, 4, thread), *records))
    (folder / "serial_schedule.bin").write_bytes(bytes(40))
    (tmp_path / "other.din").write_text("0 10\n")
    found = profile_file(folder.parent).histograms[1]
    assert (found.accesses, found.distinct) == (3, 2)
    traces = entries.trace_files(LocalityConfig(traces=[tmp_path]))
    assert [len(entries.trace_parts(trace.path)) for trace in traces] == [3, 1]


@given(st.sampled_from(list(FORMS.values())), st.integers(0, 200), st.text('0x,;"\t\n #R-', max_size=4))
def test_any_damage_is_read_or_refused(data, start, noise):
    with suppress(InputError), warnings.catch_warnings(action="ignore"):
        assert len(addresses(data[:start] + noise.encode() + data[start + 2 :])) <= 2 * len(KEYS) + 4
