"""Where matrices come from: files, generators and the SuiteSparse collection."""
