"""Reading what the traced processes send, and answering their questions."""
