# The peers of benchmarks/solve.py. Their direct solvers need a tuned BLAS and LAPACK.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - libblas * *openblas
  - mkl
  - petsc * real*
  - petsc4py>=3.26
  - pyamg
  - scipy
