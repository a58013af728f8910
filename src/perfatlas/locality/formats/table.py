"""Every trace format. Where two fit a file equally well, the earlier wins."""

from perfatlas.locality.formats import binary, text
from perfatlas.locality.formats.source import TraceFormat

FORMATS = (
    TraceFormat("drmemtrace", binary.fit_drmemtrace, binary.read_drmemtrace),
    TraceFormat("ChampSim", binary.fit_champsim, binary.read_champsim),
    TraceFormat("pinatrace", text.PIN.fit, text.PIN.read),
    TraceFormat("pinatrace with sizes", text.PIN_SIZED.fit, text.PIN_SIZED.read),
    TraceFormat("Lackey", text.LACKEY.fit, text.LACKEY.read),
    TraceFormat("DynamoRIO memtrace", text.MEMTRACE.fit, text.MEMTRACE.read),
    TraceFormat("Dinero", text.DINERO.fit, text.DINERO.read),
    TraceFormat("Dinero", text.DINERO_COMMENTED.fit, text.DINERO_COMMENTED.read),
)
