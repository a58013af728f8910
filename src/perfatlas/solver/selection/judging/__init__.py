"""Judge any selector among any candidates as its user would: with its cost and its failures."""
