"""Plans and runs the jobs that trace workloads and read trace files."""
