"""What decides whether something stored can still be used."""
