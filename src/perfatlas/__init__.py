"""Measure programs and learn from the measurements.

The public interface is what `perfatlas.locality`, `perfatlas.solver` and `perfatlas.power` list in
`__all__`. Every other module is private.
"""

__version__ = "0.1.0"
