"""What the candidates are made of: libraries' factorisations and hierarchies, and our Krylov methods."""
