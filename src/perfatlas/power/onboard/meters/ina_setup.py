"""The steps by which a Raspberry Pi reads an INA chip: the bus, the kernel's driver, and the binding."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..sensors.system import file_text, product_name, system_paths, system_text

HEADER_BUS = "sys/bus/i2c/devices/i2c-1"
DRIVER_CHIPS = {"ina2xx": "INA219 and INA226", "ina238": "INA238", "ina3221": "INA3221"}
BIND = f"`echo ina219 0x40 | sudo tee /{HEADER_BUS}/new_device`"


class InaStep(NamedTuple):
    name: str
    finding: str
    fix: str = ""
    """Empty if the step is done."""


def ina_steps() -> list[InaStep]:
    """Up to the first that is not done. A chip that answers needs no more, on whichever bus it is."""
    if bound := [
        name for name in map(file_text, system_paths("sys/class/hwmon/*/name")) if name[:3] == "ina"
    ]:
        return [InaStep("INA chip", f"I2C is on, and the driver reads {', '.join(bound)}.")]
    if not system_paths(HEADER_BUS):
        return [
            InaStep(
                "I2C", "For an INA chip, I2C is off.", "Run `sudo raspi-config nonint do_i2c 0`, and reboot."
            )
        ]
    steps = [InaStep("I2C", "The header's bus is on.")]

    lists = system_paths(f"lib/modules/{system_text('proc/sys/kernel/osrelease') or '*'}/modules.*")
    text = " ".join(file_text(path) for path in lists if path.suffix in (".dep", ".builtin"))
    if text:
        chips = [chips for driver, chips in DRIVER_CHIPS.items() if f"/{driver}.ko" in text]
        if not chips:
            return [
                *steps,
                InaStep("INA driver", "This kernel has no INA driver.", "Install Raspberry Pi's own kernel."),
            ]
        steps.append(InaStep("INA driver", f"This kernel has drivers for {', '.join(chips)}."))

    for path in system_paths("sys/bus/i2c/devices/*/name"):
        if re.match(r"ina\d", chip := file_text(path)):
            fix = (
                "Check that the kernel has its driver, and its wiring and address with `sudo i2cdetect -y 1`."
            )
            return [
                *steps,
                InaStep(
                    "INA chip", f"An {chip} is declared at {path.parent.name}, but does not answer.", fix
                ),
            ]
    return [
        *steps,
        InaStep(
            "INA chip", "No INA chip is bound.", f"With your chip and address, run {BIND} after each boot."
        ),
    ]


def no_meter_fix() -> str:
    """Say how this machine could get a meter."""
    steps = ina_steps() if product_name().startswith("Raspberry Pi") else []
    first = next(
        (f"{step.finding} {step.fix}" for step in steps if step.fix),
        "Attach an INA chip and load its driver.",
    )
    return f"{first} Or name a command that prints watts: `kind: command` in a config, or --meter-command."
