"""Building each tracer from what the machine has, and the command line that runs a program under it."""
