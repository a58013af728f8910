"""Names the files of the solver study's measurements."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from perfatlas.core.caching.digests import digest
from perfatlas.core.files import slug
from perfatlas.core.study.plans import Earlier
from perfatlas.core.study.versions import versioned
from perfatlas.solver.matrices.sources import MatrixSource
from perfatlas.solver.timing.protocol import Protocol
from perfatlas.solver.versions import CANDIDATE_TIMING, TIMING

MEASUREMENTS = "results/solver/measurements"


def output_of(folder: str, source: MatrixSource, *deciding: object) -> str:
    """Return the path in `folder` of a measurement of `source`, with a digest of what decides it."""
    *group, name = source.name.rsplit("/", 1)
    identity = digest(source.name, source.fingerprint, *deciding)
    return "/".join([MEASUREMENTS, folder, *map(slug, group), f"{slug(name)}-{identity}.parquet"])


def _folder(protocol: Protocol, codes: Mapping[str, str]) -> str:
    settings = protocol.settings
    folder = "restart={restart}+rtol={rtol:g}+threads={threads}".format_map(settings)
    folder += f"+right_hand_side={protocol.right_hand_side}" if "right_hand_side" in settings else ""
    return f"timings/candidates/{folder}" if codes else f"timings/{folder}"


def timing_folder(protocol: Protocol, codes: Mapping[str, str]) -> Path:
    """Return the folder of all timings of these solves, whatever their limits."""
    return Path(MEASUREMENTS, _folder(protocol, codes))


def _timing_output(
    source: MatrixSource, protocol: Protocol, codes: Mapping[str, str], pin: str | None, *methods: str
) -> str:
    entries, timing = methods
    beside = [source.details["right_hand_side"]["sha256"]] if "right_hand_side" in source.details else []
    deciding = (entries, protocol.settings, timing, *beside, *([pin.lower()] if pin else []))
    path = output_of(_folder(protocol, codes), source, *deciding)
    # The tables of a matrix's sets of candidates share a folder, where each job finds what the others timed.
    return f"{path.removesuffix('.parquet')}/{digest(codes)}.parquet" if codes else path


def timing_paths(
    source: MatrixSource, protocol: Protocol, codes: Mapping[str, str], pin: str | None = None
) -> list[Earlier]:
    """List where the timings of the paper's 24 are or, given `codes`, of those candidates: today's first.

    The timings of different CPU models are takes of one path. Releases 0.1.0 and 0.2.0 put the `pin` of
    `cpu_model` into it.
    """
    methods = (source.method, CANDIDATE_TIMING if codes else TIMING)
    places = []
    for each in dict.fromkeys([None, pin]):
        output, earlier = versioned(partial(_timing_output, source, protocol, codes, each), methods)
        places += [Earlier(output), *earlier]
    return places
