"""A collector takes a thread's accesses in order, and measures one thing about them."""
