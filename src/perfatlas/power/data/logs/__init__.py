"""Turn the logs that people have into a power table: time series, folders of them, and perf with a meter."""
