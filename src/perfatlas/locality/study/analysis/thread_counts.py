"""The table of workloads that were traced at several thread counts."""

from collections import defaultdict

import pandas as pd

from perfatlas.locality.study.suite.runs import Suite

COLUMNS = ["workload", "threads", "name", "threads_seen", "cluster", "curve_distance"]


def thread_count_tables(suite: Suite, labels: pd.Series) -> dict[str, pd.DataFrame]:
    """`labels` are our clusters. A curve's distance is from that of the workload's fewest threads."""
    by_workload = defaultdict[str, dict[int, int]](dict)
    for row, run in enumerate(suite.runs):
        if run.workload:
            by_workload[run.workload][run.threads] = row
    rows = [
        (
            workload,
            threads,
            suite.names[row],
            max(len(suite.runs[row].profile.parts), 1),
            labels.iloc[row],
            suite.distances("curves")[row, by_threads[min(by_threads)]],
        )
        for workload, by_threads in by_workload.items()
        if len(by_threads) > 1
        for threads, row in sorted(by_threads.items())
    ]
    return {"thread_counts": pd.DataFrame(rows, columns=COLUMNS)}
