"""From config files to validated settings, one for each variant."""
