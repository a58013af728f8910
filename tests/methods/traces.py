"""One stream of accesses, and its bytes in every trace format."""

import gzip
import io
import struct

import numpy as np

from tests.locality.formats.samples import LACKEY_HEADER, MEMTRACE_HEADER, PIN_HEADER, drmemtrace

BASE = 0x7F00_0000_0000


def accesses(count):
    """List operation, address and size. Reuse is irregular, some span two lines, and some sets clash."""
    slots = [(step * step // 7 + step % 5) % 701 for step in range(count)]
    return [
        ("RRW"[step % 3], BASE + (slot * 4096 if slot % 16 == 0 else slot * 40), (1, 4, 8, 32)[slot % 4])
        for step, slot in enumerate(slots)
    ]


def _npy(addresses):
    np.save(file := io.BytesIO(), np.array(addresses, np.uint64))
    return file.getvalue()


def _oracle(addresses):
    following, records = {}, []
    for step, address in reversed(list(enumerate(addresses))):
        records.append(struct.pack("<IQIq", step, address, 100, following.get(address, -1)))
        following[address] = step + 1
    return b"".join(reversed(records))


def _instructions(listed, start, stores, end=""):
    """Write a ChampSim record for each access, in the first slot of its stores or of its four loads."""
    layout, records = struct.Struct(f"<Q{start}x{stores + 4}Q{end}"), []
    for operation, address, _ in listed:
        slots = [0] * (stores + 4)
        slots[0 if operation == "W" else stores] = address
        records.append(layout.pack(0x401000, *slots))
    return b"".join(records)


def in_every_format(listed):
    """Map the title of each format, and of some variants of one, to the bytes of a trace."""

    def text(line, header="", footer=""):
        return (header + "".join(line(*access) + "\n" for access in listed) + footer).encode()

    addresses = [address for _, address, _ in listed]
    dinero = text(lambda op, at, _: f"2 401000\n{int(op == 'W')} {at:x}")
    return {
        "drmemtrace": drmemtrace(listed),
        "NumPy": _npy(addresses),
        "ChampSim": _instructions(listed, 8, 2),
        "ChampSim CloudSuite": _instructions(listed, 16, 4, "8x"),
        "oracleGeneral": _oracle(addresses),
        "pinatrace": text(lambda op, at, _: f"0x401000: {op} {at:#x}", footer="#eof\n"),
        "pinatrace with threads": text(lambda op, at, _: f"0x401000: {op} {at:#x}; TID: 7"),
        "pinatrace with sizes": text(
            lambda op, at, n: f"0x401000: {op} {at:#x} {n} 0x7", PIN_HEADER, "#eof\n"
        ),
        "Lackey": text(
            lambda op, at, n: f"I  00401000,3\n {'L' if op == 'R' else 'S'} {at:x},{n}",
            LACKEY_HEADER,
            "==7== \n==7== Exit code:       0\n",
        ),
        "DynamoRIO memtrace": text(lambda op, at, n: f"0x401000,{op.lower()},{n},{at:#x}", MEMTRACE_HEADER),
        "DynamoRIO memtrace_simple": text(lambda op, at, n: f"0x401000: 3, mov\n{at:#x}: {n}, {op.lower()}"),
        # Gaps this short could pass for Dinero's labels.
        "Ramulator": text(lambda _, at, n: f"{n % 5} {at}"),
        "Dinero": dinero,
        "Dinero, packed": gzip.compress(dinero, 1),
        "extended Dinero": text(lambda op, at, n: f"i 401000 3\n{op.lower()} {at:x} {n:x}"),
        "DRAMsim": text(lambda op, at, _: f"{at:#x} {'READ' if op == 'R' else 'WRITE'} 0"),
        "table": text(lambda op, at, n: f"{op},{at:#x},{n}", "op,address,size\n"),
    }
