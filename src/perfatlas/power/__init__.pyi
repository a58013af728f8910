from .data.meter_log.frame import read_meter_log as read_meter_log
from .data.perf import read_perf as read_perf
from .models.predict import load_model as load_model
from .models.tracking import track as track
from .own_tables import read_runs as read_runs
from .study.fit import fit as fit
