"""What a board can read of itself: counters, meters, clock and temperature."""
