"""Running a program under Valgrind or Pin, with its accesses streamed into the engine."""

from typing import Literal

TracerName = Literal["valgrind", "pin", "pinatrace"]
