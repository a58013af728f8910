"""Records what a measurement read, and checks later whether all of that is still the same."""
