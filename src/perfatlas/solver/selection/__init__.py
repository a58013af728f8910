"""Pick a candidate without timing it: what is known of a matrix, the selectors, and their judge."""
