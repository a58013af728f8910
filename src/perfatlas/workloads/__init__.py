"""The workload table and the bundled benchmark programs, shared by the locality and power studies."""
