"""The program that a campaign starts on a board: it builds workloads, sets the clock and measures runs."""
