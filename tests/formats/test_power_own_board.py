"""A model of two readings, 2.7 W and 5.2 W, whose interval depends on the watts."""

from pathlib import Path

import pytest

from perfatlas.power.models import open_model


def test_a_model_of_two_readings():
    model = open_model(Path(__file__).with_name("v3") / "own_board.json")
    watts = [model.predict({}, 1, utilisation=load) for load in (0, 0.5, 1)]
    assert watts == pytest.approx([2.7, 2.7 + 2.5 * (0.5 + 0.95 / 4), 5.2])
    assert model.interval(2.7) == pytest.approx((2.565, 2.835))
    assert model.interval(5.2) == pytest.approx((4.07, 7.17), abs=0.005)
    assert (model.name, model.error_percent) == ("own-board", 12.3)
