"""Made-up batches, in the place of a tracer."""

import numpy as np

from perfatlas.locality.engine.receiver import Batch, Process
from perfatlas.locality.engine.recorder import Recorder
from perfatlas.locality.engine.sites.site import STACK_DATA, Place

STACK = 99


class NumberedPlaces:
    """Site n is line n + 1 of function n // 4."""

    def sites(self, numbers):
        return [Place(f"f{n // 4}", "a.c", n + 1, object="a.out") for n in numbers]

    def owners(self, numbers):
        return [STACK_DATA if n == STACK else Place(f"array{n}") for n in numbers]


def process(name="a.out", rank=None):
    return Process(1, name, rank, places=NumberedPlaces())


def packed(addresses, sizes=8, writes=0):
    addresses, sizes, writes = (np.asarray(part, np.uint64) for part in (addresses, sizes, writes))
    return writes << 63 | sizes << 48 | addresses


def batch(records, thread=0, sites=None, owners=None, **fields):
    def words(numbers):
        return None if numbers is None else np.asarray(numbers, np.uint32).data

    fields.setdefault("instructions", 2 * len(records))
    return Batch(thread, records.data, sites=words(sites), owners=words(owners), **fields)


def record(request, batches):
    recorder, only = Recorder(request), process()
    for each in batches:
        only.instructions = each.start + each.instructions
        recorder.batch(only, each)
    return recorder.finish()


def in_pieces(records, length=10_000):
    return [batch(records[start : start + length]) for start in range(0, len(records), length)]
