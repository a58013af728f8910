"""Binary formats: PETSc's, NumPy's and MATLAB's."""
