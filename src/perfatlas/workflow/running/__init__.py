"""What runs inside Snakemake's jobs: measurements, and the steps that follow them."""
