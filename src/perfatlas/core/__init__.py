"""What the studies share: files, tables, settings, jobs and findings. Imports no study."""
