"""Find, load and isolate the libraries that some candidates need."""
