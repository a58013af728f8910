"""Time candidates on one matrix, and store the timings."""
