# Snakemake applies this profile to every run.

scheduler: greedy # three times as fast as the default one on a thousand jobs
keep-going: true
show-failed-logs: true # they hold the cause

# Not `input`: a measurement stops listing what it needed once it exists, and an analysis has its list of inputs
# in a param.
rerun-triggers: [mtime, params, code]

# Every output appears whole or not at all, so an interrupted run needs no cleaning up.
keep-incomplete: true
rerun-incomplete: true

# The Snakefile takes a lock of its own, which ends with the process.
nolock: true
