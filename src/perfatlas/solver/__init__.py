"""Read a sparse matrix, choose a method for it, and solve it."""

import lazy_loader

# The public names are those in __init__.pyi, and each is imported on first use.
# A timing job binds its threads before OpenMP starts, so nothing may be imported eagerly here.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
