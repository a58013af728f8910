from tests.locality.tracers.conftest import build, kit, subject, trace
from tests.power.conftest import pi

__all__ = ["build", "kit", "pi", "subject", "trace"]
