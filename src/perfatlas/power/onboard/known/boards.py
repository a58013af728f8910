"""Recognises the board, and offers its models."""

from __future__ import annotations

import platform
import re
from collections.abc import Iterator, Sequence

from ..errors import BadInput
from ..model import PowerModel
from ..sensors.system import core_name, product_name, system_text
from .joular import JOULAR_MODELS, joular_model


def board_models(shipped: Sequence[PowerModel], place: str | None = None) -> Iterator[PowerModel]:
    """The best first. Each of `shipped` finds its board by `product`, a regular expression."""
    product = product_name()
    ours = [model for model in shipped if re.search(model.document["product"], product)]
    if ours:
        yield from sorted(ours, key=lambda model: model.error_percent or 0)
        return
    pi = re.fullmatch(r"Raspberry Pi (.+?)(?: Rev (\d+(?:\.\d+)?))?", product)
    names = [name for name, published in JOULAR_MODELS.items() if pi and published.product == pi[1]]
    if not pi or not names:
        raise BadInput(
            f"there is no model for this machine ({product or core_name()}). If it has a meter, read that "
            "with `perfatlas power measure`. To make a model, list it with a meter under power.boards and "
            "run `perfatlas run power`, or give `perfatlas power fit` a table of metered runs. Then name "
            "the model's file under --model."
        )
    is_64_bit = "64" in (system_text("proc/sys/kernel/arch") or platform.machine())
    revision = float(pi[2] or 0)

    def distance(name: str) -> tuple[bool, float]:
        return name.endswith("-64") != is_64_bit, abs(JOULAR_MODELS[name].revision - revision)

    name = min(names, key=distance)
    other_bits, other_revision = distance(name)
    caveat = f" It is the nearest revision to this board's {revision}." if other_revision else ""
    caveat += f" It was measured under a {32 if is_64_bit else 64}-bit system." if other_bits else ""
    yield joular_model(name, place, caveat)
