"""Reading what the traced processes send, and naming the addresses in it."""
