from .engine.histogram import Histogram as Histogram
from .engine.profiler import Profiler as Profiler
from .engine.profiler import reuse_distances as reuse_distances
from .engine.profiler import reuse_histogram as reuse_histogram
from .engine.store import read_profile as read_profile
from .methods.own_table import pick_representatives as pick_representatives
from .tracers.markers import region as region
