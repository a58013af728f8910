from concurrent.futures import Future
from dataclasses import replace

import numpy as np

from perfatlas.locality.engine.recorder import Recorder
from perfatlas.locality.engine.request import Cache, Request
from perfatlas.locality.tracers.streams.loans import Loans
from tests.locality.engine.batches import batch, packed, process, record


def new_loans():
    done = memoryview(bytearray(8)).cast("Q")
    return Loans(done), done


def test_slots_come_back_in_order_once_all_their_work_has_ended():
    loans, done = new_loans()
    first, second, third = Future(), Future(), Future()
    loans.hold(first)
    first.set_result(None)
    loans.hold(second)
    loans.close_newest()
    loans.hold(third)
    loans.close_newest()
    loans.close_newest()
    third.set_result(None)
    assert done[0] == 0
    second.set_exception(MemoryError())
    assert done[0] == 3


def test_a_slot_may_be_overwritten_as_soon_as_it_has_come_back():
    rng, (loans, done) = np.random.default_rng(0), new_loans()
    request = Request(by=("line",), levels=(Cache(4096, 4),))
    pieces = packed(rng.integers(0, 5000, (12, 20_000)) * 8)
    labels = {"sites": np.arange(20_000) % 5, "owners": np.zeros(20_000)}
    recorder, only, slots = Recorder(request), process(), pieces.copy()
    for slot in slots:
        recorder.batch(only, replace(batch(slot, **labels), hold=loans.hold))
        loans.close_newest()
        slots[: done[0]] = 0
    lent, copied = recorder.finish(), record(request, [batch(piece, **labels) for piece in pieces])
    assert (lent.histograms, lent.levels, lent.sites) == (copied.histograms, copied.levels, copied.sites)
