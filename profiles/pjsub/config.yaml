# perfatlas run --profile pjsub
# For Fujitsu's Technical Computing Suite. It is tested on a stand-in only, and has never run on the real scheduler.
# The account, queue and node type are config keys, under `cluster`.

__use_yte__: true
__definitions__:
  - from perfatlas.workflow.batch.commands import command_line

executor: cluster-generic
cluster-generic-submit-cmd: ?command_line("submit", "pjsub")
cluster-generic-status-cmd: ?command_line("status")
cluster-generic-cancel-cmd: pjdel

jobs: 100
local-cores: 4 # for downloads and builds on the submit host
latency-wait: 60
retries: 2 # of analysis; measurements follow the config key `attempts`

# Short jobs share an allocation. They run in it one after another.
group-components:
  profiles: 8
  timings: 8
  descriptions: 8
