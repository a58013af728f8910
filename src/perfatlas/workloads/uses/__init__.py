"""From the single uses of files and variables that an observer reports, to the `Reads` of a run."""
