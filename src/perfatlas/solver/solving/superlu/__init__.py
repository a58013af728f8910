"""SuperLU's pivoting factorisations, run in another process because they can hang or crash."""
