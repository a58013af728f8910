# The Valgrind that perfatlas builds its tracer against where the machine has no usable one.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - valgrind >=3.22,<3.28
