# How the shipped timings were made; see sweep_matrices.py. Point `matrices` at your copies, as GROUP/NAME.mtx.
solver:
  matrices: [matrices]
  exclude: [HB/can_24, HB/jgl009, NIST_SPARSKIT/fidapm05]  # under 100 rows
  stopping: screened
  time_limit: 10
  repeat_seconds: 0.2
