"""What lies between a call of `solve` and the search for a method."""
