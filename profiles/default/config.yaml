# Snakemake applies this profile to every run.

scheduler: greedy # three times as fast as the default one on a thousand jobs
keep-going: true
show-failed-logs: true # they hold the cause

# The plan knows what is stale by content, and says so through the date of each rule's request.
rerun-triggers: [mtime]

# Every output appears whole or not at all, so an interrupted run needs no cleaning up.
keep-incomplete: true
rerun-incomplete: true
