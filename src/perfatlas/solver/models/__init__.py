"""Store and run the trained selectors that `solve` and `advise` ask, and compute their inputs."""
