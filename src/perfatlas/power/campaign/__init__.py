"""Collects counters and power on boards: the host's side of `power.board`."""
