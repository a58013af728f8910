# perfatlas run --profile slurm
# The account, partition and node type are config keys, under `cluster`.

executor: slurm
jobs: 100
local-cores: 4 # for downloads and builds on the submit host
latency-wait: 60
retries: 2 # of analysis; measurements follow the config key `attempts`

# Works with or without Slurm's accounting database.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 10
slurm-logdir: results/logs/slurm

# Short jobs share an allocation. They run in it one after another.
group-components:
  profiles: 8
  timings: 8
  descriptions: 8
