"""Find the matrices, candidates and stored measurements that a config asks for."""
