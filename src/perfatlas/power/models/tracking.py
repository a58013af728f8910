"""Watts and joules of a block of Python."""

import math
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from perfatlas.power.bundle import board_errors
from perfatlas.power.models import offered_models
from perfatlas.power.onboard.errors import BadInput, Unavailable
from perfatlas.power.onboard.sensors.meters import Absent
from perfatlas.power.onboard.watch.commands import first_estimator
from perfatlas.power.onboard.watch.metering import Metering
from perfatlas.power.onboard.watch.options import Options
from perfatlas.power.onboard.watch.tally import Tally


@dataclass
class Tracked:
    """Brought up to date every second, and final once the block has ended. The idle draw is included."""

    origin: str
    """The meter or the model that gave the watts."""
    mean_watts: float = float("nan")
    joules: float = 0.0
    seconds: float = 0.0


def _tally(model: str | os.PathLike[str] | None, options: Options) -> Tally:
    def quiet(_: str) -> None:
        """Warnings are raised at the end, in the caller's thread."""

    if model is not None:
        return first_estimator(offered_models(os.fspath(model)), options, quiet)
    try:
        return Metering(options, quiet)
    except Unavailable as no_meter:
        is_expected = options.shunt_ohms or not isinstance(no_meter, Absent)
        cause = str(no_meter) if is_expected else no_meter.problem
    try:
        estimator = first_estimator(offered_models(None), options, quiet)
    except BadInput as no_model:
        raise BadInput(f"{cause} And {no_model}") from None
    if is_expected:
        estimator.warn("meter", f"The watts are estimated and not measured, since {cause}")
    return estimator


@contextmanager
def track(
    model: str | os.PathLike[str] | None = None, *, shunt_ohms: float | None = None
) -> Iterator[Tracked]:
    """Follow the machine's power while a `with` block runs.

    It reads the machine's meter if there is one, and otherwise estimates with the board's model. `model`, a
    file or a name, is used in place of both. `shunt_ohms` is that of an INA chip. Raises ValueError on a
    machine with neither meter nor model.
    """
    with board_errors():
        if shunt_ohms is not None and not 0 < shunt_ohms < math.inf:
            raise BadInput(f"shunt_ohms must be a positive number, not {shunt_ohms}.")
        # The share of the process is not reported, so the idle draw need not be found.
        tally = _tally(model, Options(shunt_ohms=shunt_ohms, idle_watts=0))
        tracked = Tracked(tally.origin)

        def update(_: object) -> None:
            tracked.joules, tracked.seconds = tally.joules, tally.seconds
            tracked.mean_watts = tally.joules / tally.seconds

        with tally.following(os.getpid(), update):
            yield tracked
    for sentence in tally.summary()["warnings"]:
        warnings.warn(sentence, stacklevel=3)
