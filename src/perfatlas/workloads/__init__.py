"""The workloads part."""
