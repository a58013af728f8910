"""`perfatlas run`: its arguments, its progress and its last lines."""
