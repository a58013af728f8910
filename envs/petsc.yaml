# For PETSc options under solver.candidates, and the peer of the solver benchmarks.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - numpy
  - petsc * real*
  - petsc4py>=3.26
