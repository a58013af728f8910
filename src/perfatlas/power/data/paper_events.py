"""Name the events that Paniego et al. count."""

from perfatlas.power.onboard.model import CYCLES

# In the order of the paper's coefficients. Each is divided by the cycles.
RATIO_EVENTS = ("L2_DCM", "L2_DCA", "SR_INS", "BR_INS", "TOT_INS")
PAPER_EVENTS = (CYCLES, *RATIO_EVENTS)
