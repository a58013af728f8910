import struct
from contextlib import suppress
from itertools import cycle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfatlas.locality.tracers.stream import Decoder, GarbledStream, Kind


def frame(kind, thread=0, payload=b""):
    return struct.pack("<HHIQ", kind, 0, len(payload), thread) + payload


START = frame(1, payload=struct.pack("<ii120s", 42, 3, b"solver"))
WHOLE = START + frame(2, 5, b"a" * 16) + frame(3, 5) + frame(2, 0, b"b" * 8) + frame(5)


def decode(data, pieces=(1 << 20,)):
    decoder, frames, sizes = Decoder(), [], cycle(pieces)
    while data:
        count = min(next(sizes), len(decoder.space()), len(data))
        decoder.space()[:count], data = data[:count], data[count:]
        if found := decoder.advance(count):
            frames.append((found.kind, found.thread, bytes(found.payload)))
    return decoder, frames


@given(st.lists(st.integers(1, 200), min_size=1))
def test_frames_do_not_depend_on_how_the_bytes_arrive(pieces):
    decoder, frames = decode(WHOLE, pieces)
    assert frames[1:] == [(2, 5, b"a" * 16), (3, 5, b""), (2, 0, b"b" * 8), (Kind.EXIT, 0, b"")]
    assert (decoder.process.id, decoder.process.rank, decoder.process.program) == (42, 3, "solver")
    assert decoder.is_whole


def test_no_shortened_stream_passes_for_whole():
    assert not any(decode(WHOLE[:length])[0].is_whole for length in range(len(WHOLE)))
    assert not decode(START + frame(4) + frame(2, 0, b"a" * 8))[0].is_whole  # an exec that failed


@pytest.mark.parametrize(
    "data",
    [frame(5), START * 2, START + frame(9), START + frame(2, 0, b"odd"), START + frame(2, 0, bytes(1 << 19))],
    ids=["no start", "two starts", "kind", "part of a record", "too long"],
)
def test_garbled_stream_is_refused(data):
    with pytest.raises(GarbledStream):
        decode(data)


@given(st.integers(0, len(WHOLE)), st.binary(max_size=40))
def test_damage_is_refused_or_gives_whole_records(place, noise):
    with suppress(GarbledStream):
        _, frames = decode(WHOLE[:place] + noise + WHOLE[place + len(noise) :])
        assert all(len(payload) % 8 == 0 for _, _, payload in frames)
