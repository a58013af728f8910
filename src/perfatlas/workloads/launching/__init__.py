"""Works out how to start a workload: its command, its ranks and its share of a cluster."""
