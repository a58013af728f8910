"""Gives the rules their inputs, parameters and resources. Only this folder knows Snakemake."""
