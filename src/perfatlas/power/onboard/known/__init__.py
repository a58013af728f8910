"""Models that need no training: ours for the boards with public data, and published ones for other Pis."""
