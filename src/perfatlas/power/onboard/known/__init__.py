"""Models that need no training: the shipped ones of known boards, and the user's own from two readings."""
