"""Lists the power study's method of measuring."""

from perfatlas.core.study.versions import Method

BOARD_RUN = Method("board_run", version=1, first_key="98de362c4988")

METHODS = (BOARD_RUN,)
