# The Valgrind that perfatlas builds its tracer against where the machine has no recent one.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - valgrind >=3.23,<3.28
