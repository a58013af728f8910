"""The kinds of meter, and how they are read. A new kind is a file here and a line in `kinds.METERS`."""
