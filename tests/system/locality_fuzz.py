"""Feeds seeded bad input to every entry point of a build of the engine.

    python locality_fuzz.py LIBRARY SECONDS

Buffers are NumPy arrays of the exact size, so that the address sanitiser sees any step beyond one.
"""

import importlib.util
import random
import sys
import time
from contextlib import suppress

import numpy as np

from tests.locality.formats.samples import TEXTS
from tests.locality.naive import stack_distances

spec = importlib.util.spec_from_file_location("_native", sys.argv[1])
native = importlib.util.module_from_spec(spec)
choose, rng = random.Random(0), np.random.default_rng(0)
PATHS = sorted({False, native.HAS_AVX2})
TOKENS = [
    b"\n",
    b" ",
    b"\t",
    b"\r",
    b"0x",
    b":",
    b",",
    b"f" * 9,
    b"9" * 12,
    b"\0",
    b"\xff",
    b"(nil)",
    b"M 0,1\n",
]


def fuzz_text():
    text = bytearray(choose.choice(list(TEXTS.values())))
    text = text[choose.choice([0, text.rfind(b"\n", 0, choose.randrange(len(text))) + 1]) :]
    for _ in range(choose.randrange(4)):
        at = choose.randint(0, len(text))
        text[at : at + choose.choice([0, 1, 3, 999])] = choose.choice([*TOKENS, choose.randbytes(2)])
    text += b"\n"
    padded = np.frombuffer(text + choose.choice(TOKENS)[:1] * native.TEXT_PADDING, np.uint8).copy()
    room = len(text) // native.MIN_BYTES_PER_ACCESS
    fields = choose.choice([b"x", b"ox*", b"-oxs", b"dk*", b"tdw", b"k"]), choose.choice(b" ,"), b"", 0
    for syntax in range(native.SYNTAX_COLUMNS + 1):
        output = np.empty(room, np.uint64), np.empty(room, np.uint32), np.empty(room, np.uint64)
        length, lines, accesses, *_ = native.parse_text(syntax, fields, padded, len(text), *output)
        assert lines == text[:length].count(b"\n") and accesses <= room


def random_keys(count):
    keys = rng.integers(0, choose.choice([3, 700, 50_000, 2**64]), count, np.uint64)
    return (keys << choose.choice([0, 3, 6, 12, 40])) + choose.choice([0, 2**64 - 70])


def fuzz_profile():
    """Both paths must agree on anything."""
    line_bits, free_pages = choose.choice([0, 1, 6, 6, 32]), choose.choice([0, 256])
    engines = [native.Engine(line_bits, free_pages, avx2) for avx2 in PATHS]
    for sets, ways in [(16, 4), (16, 16), (64, 8), (2048, 16)] if line_bits else []:
        for engine in engines:
            engine.add_cache(sets, ways)
    for engine in engines:
        engine.mark()
    for _ in range(choose.randrange(6)):
        keys = random_keys(choose.choice([0, 1, 1023, 1025, 9000]))
        sizes = choose.choice([None, rng.integers(0, 200, len(keys), np.uint32)])
        owners = rng.integers(0, 100_000, len(keys[:40]), np.uint32)
        for engine in engines:
            engine.feed(keys, sizes)
            engine.feed_packed(keys[:3])
            engine.feed_packed(keys & (2**48 - 1 | 1 << 63 | 7 << 48))
            engine.attribute(keys[:40], owners, owners, owners, 12)
            engine.mark()
            assert (
                len(set(np.frombuffer(engine.keys(), np.uint64)[::2]))
                == np.frombuffer(engine.mark(), np.uint32)[0]
            )
    results = []
    for engine in engines:
        cold, used, misses = engine.close()
        output = np.empty(used, np.int64), np.empty(used, np.int64)
        engine.drain(*output)
        results.append((cold, misses, *(array.tolist() for array in output)))
    assert results[0] == results[-1]


def fuzz_distances(feeds):
    """Each feed uses a block of times, so 4,096 of them force a renumbering."""
    keys = rng.choice(random_keys(300), feeds + 1500)
    engine, distances = native.Engine(0, 0, choose.choice(PATHS)), np.empty(len(keys), np.int64)
    for part in [*(slice(at, at + 1) for at in range(feeds)), slice(feeds, None)]:
        engine.distances(keys[part], distances[part])
    assert distances.tolist() == stack_distances(keys.tolist())


def fuzz_misuse():
    def buffer():
        return rng.integers(0, 2, choose.choice([0, 1, 8, 9, 17]), np.uint8)[choose.randrange(2) :]

    def number():
        return choose.choice([-1, 0, 4, 6, 16, 17, 64, 2**31 - 1])

    with suppress(ValueError):
        native.parse_text(number(), (b"x", 32, b"", 0), buffer(), number(), buffer(), buffer(), buffer())
    with suppress(ValueError):
        native.Engine(number(), number(), False)
    engine, machine = native.Engine(6, 0, False, by_class=True), native.Machine(((2, 2), (3, 2)), 1, False)
    calls = [
        lambda: engine.add_cache(number(), number()),
        lambda: engine.feed(buffer(), buffer()),
        lambda: engine.feed_packed(buffer()),
        lambda: engine.distances(buffer(), buffer()),
        lambda: engine.drain(buffer(), buffer()),
        lambda: engine.attribute(buffer(), buffer(), buffer(), buffer(), number()),
        lambda: native.Machine(((number(), number()),) * choose.randrange(10), number(), False),
        lambda: machine.run(number(), number(), True, buffer(), buffer(), buffer(), buffer()),
        lambda: machine.retire(number()),
        lambda: native.simulate_level(buffer(), number(), buffer(), buffer()),
        lambda: native.touched_lines(buffer(), buffer(), True, buffer()),
        lambda: native.count_patterns(buffer(), buffer()),
        *(engine.ledger, engine.counts, engine.classes, engine.empty_caches, engine.keys),
        *(engine.mark, engine.thin_marks, engine.close),
    ]
    for call in choose.choices(calls, k=20):
        with suppress(ValueError, RuntimeError, OverflowError):
            call()


fuzz_distances(9000)
rounds, deadline = 0, time.process_time() + float(sys.argv[2])
while not rounds or time.process_time() < deadline:
    for _ in range(100):
        fuzz_text()
    fuzz_profile()
    fuzz_distances(5)
    fuzz_misuse()
    rounds += 1
print(f"{rounds} rounds")
