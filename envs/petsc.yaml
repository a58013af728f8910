# The peer of benchmarks/gmres.py. The workflow does not need it.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - numpy
  - petsc * real*
  - petsc4py>=3.26
