# The perfatlas config. Every value here is the default, so delete what you don't change.
# A key marked [sweep] takes a list, which runs one variant per value.
# Paths are relative to the folder that you run in.

# The memory locality study.
locality:
  # Whether the default target and the report include this study. Unless set, they do if the config gives data
  # to this study, or to none.
  enabled: null
  # Seeds every random step of the analysis. Changing it measures nothing. A list gives repeats, from which a
  # sweep takes its intervals. [sweep]
  seed: 0
  # Programs to trace: paths of workload tables, or workloads written in place.
  workloads: []
  # Trace files, or folders of them, in any format that `perfatlas reuse` reads.
  traces: []
  # Profiles made elsewhere: files, or folders such as a copy of `results/locality/measurements`.
  profiles: []
  # Whether the suite includes the shipped profiles of the paper's 30 runs.
  atlas: false
  # A folder with your builds of the paper's programs. The runs of those that are there are traced, and join
  # the suite.
  paper_binaries: null
  # Whether the suite includes the bundled programs. By default it does if it has nothing else.
  bundled: null
  # What the paper's figures are drawn from: the atlas, or the suite's runs that bear the paper's names.
  paper_data: shipped
  # Our Valgrind tool, our DynamoRIO client (built against `$DYNAMORIO_HOME`), our pintool, or the Pin kit's
  # own `pinatrace.so`. [sweep]
  tracer: valgrind
  # The Pin kit. The default is `$PIN_ROOT`.
  pin_root: null
  # A traced run is stopped after this long, and its profile marked as cut. A workload may set its own.
  max_seconds: 14400.0
  # A traced run is stopped after this many accesses, and its profile marked as cut. [sweep]
  max_accesses: null
  # Thread counts, such as [1, 2, 4]. Each workload that names no threads of its own is traced at each, and
  # the report shows how its curve and its cluster move.
  threads: []
  # Count only while this function or its callees run. A workload's `trace_function` wins. [sweep]
  function: ''
  # Count only between the program's markers. A workload may ask for that with `trace_markers`.
  markers: false
  # Leave out this many instructions at the start. A workload's `trace_skip` wins. [sweep]
  skip: 0
  # Trace only this share of each run, in windows, and estimate its miss ratios. A workload's `trace_sample`
  # wins. [sweep]
  sample: null
  # Caches to simulate too, L1 first, such as ["48K:12", "2M:16:shared"]; or [host], this machine's.
  hierarchy: []
  # What to tell each workload's accesses and misses by: any of `line`, `function` and `data`.
  by: []
  # Cut each workload's run into intervals, and pick at most this many slices that stand for it. [sweep]
  phases: 0
  # The bytes per line at which reuse is counted, a power of two. 1 is the paper's raw addresses; miss-ratio
  # curves then use 64. Only sizes other than 1 and 64 trace again. [sweep]
  line_size: 1
  # The equal-width bins in the paper's vector, which has one more entry for first accesses. [sweep]
  bins: 99
  # The number of clusters. By default ours is chosen from the data, and the paper's methods use 5. [sweep]
  clusters: null
  # How many runs you can afford to simulate. [sweep]
  representatives: 5
  # The caches that the representatives are to hold on: a range such as `1M-32M`, one size, or `hierarchy`.
  # The default range gives way to your `hierarchy` if you have one; `standard` keeps it. [sweep]
  target_caches: 4K-32M
  # How many slices of the whole suite you can afford to simulate. It needs `phases`. [sweep]
  slices: 10
  # What our clusters and representatives go by: `curves`, `spatial`, `strides`, `writes`, `intensity`,
  # `sharing`, `own` or the paper's `vectors`; or several, as in `curves+strides`. [sweep]
  features: curves
  # A table with a `name` column and your own numbers for each run: the feature set `own`.
  own_table: null
  # The columns of `own_table` to use. The default is all that hold numbers.
  own_columns: []
  # How many other seeds, and how many resamples of the suite, each clustering is tried with. [sweep]
  stability_repeats: 20
  # Sizes to predict programs at. By default each is predicted one step beyond its largest size.
  predict: []
  # Pairs of runs to compare by their counts of misses, and site by site if `by` is given.
  compare: []

# The sparse solver study.
solver:
  # Whether the default target and the report include this study. Unless set, they do if the config gives data
  # to this study, or to none.
  enabled: null
  # Seeds every random step of the analysis. Changing it measures nothing. A list gives repeats, from which a
  # sweep takes its intervals. [sweep]
  seed: 0
  # Your matrix files, or folders that are searched for them. A subfolder is a matrix's group.
  matrices: []
  # Matrices to download from the SuiteSparse collection; `{}` takes the paper's 1,429.
  collection: null
  # Synthetic finite-element and graph problems to generate; `{}` takes one of each kind.
  problems: null
  # How many small synthetic matrices to generate. Unset: 20 if there is no other source, else none.
  generated: null
  # The typical number of rows of a generated matrix.
  generated_rows: 2000
  # Seeds the generated matrices and problems, and the random solutions.
  generator_seed: 0
  # Matrices to leave out, as `Group/name`, `name` or patterns such as `Gset/*`.
  exclude: []
  # Timings and descriptions made elsewhere, as files or folders. These matrices are not timed again.
  measurements: []
  # Tables of anyone's timings, with the columns `matrix`, `candidate`, `seconds` and `status`.
  timings: []
  # Public timings to download, with their features.
  datasets: []
  # Where `datasets` come from. Changing it measures nothing.
  server: 'https://raw.githubusercontent.com'
  # What to time: `paper` (its 24), `ours` (the methods of `solve`), `all` (both), one of them by name, PETSc
  # options such as `-ksp_type cg -pc_type gamg`, or your own `module:function` or `file.py:function`. Unset:
  # `paper`, or nothing beside `timings` or `datasets`.
  candidates: null
  # `ones` solves for b = A·1, `random` for A times a seeded random vector, and `file` for the right-hand side
  # that lies beside the matrix or comes with a generated problem. [sweep]
  right_hand_side: ones
  # GMRES's restart length m. [sweep]
  restart: 30
  # The relative residual at which a solve has converged. [sweep]
  rtol: 1.0e-08
  # Threads of each solve, bound to a core each. `all` takes every core of the node. [sweep]
  threads: 1
  # The most restart cycles of one solve. [sweep]
  max_restarts: 1000
  # The most seconds of one solve, set-up included. The paper allows 600. Raising it times again only the runs
  # that it had cut. [sweep]
  time_limit: 10.0
  # `early` stops runs that cannot win. `screened` runs each preconditioner to the limits, and times its other
  # kernels if it converges. `exhaustive` runs all 24 to the limits, as the paper does. [sweep]
  stopping: early
  # Timed runs of each implementation that converges, after one to warm up. [sweep]
  repeats: 5
  # An implementation is not repeated once its runs have taken this long in all.
  repeat_seconds: 1.0
  # Time and analyse only on CPUs whose name contains this text; `perfatlas doctor` shows the name. Unset:
  # this machine or its cluster, and beside it each machine in `measurements`. [sweep]
  cpu_model: null
  # What an answer has to be: `converged` to `rtol`, or also `accurate`, with an x within 1% of the true one.
  # The paper's own tables always go by `converged`.
  success: accurate
  # Pixels along each side of the matrix images. [sweep]
  image_size: 32
  # Training steps of the paper's CNN. [sweep]
  cnn_steps: 200
  # Matrices in each training step of the CNN. [sweep]
  cnn_batch: 50
  # Whether to also try other images and networks, and to judge the one that does best in training. [sweep]
  cnn_search: false
  # Folds of the evaluation that holds whole matrix families out. [sweep]
  folds: 5
  # Your own `module:function` or `file.py:function`, which takes a matrix and returns numbers by name.
  features: []
  # Tables with a column `matrix`, and a column of numbers for each feature.
  feature_tables: []
  # A scikit-learn estimator to judge beside our selector, as `module:class` or `module:function`.
  estimator: null
  # What the paper's tables rest on: the shipped timings of real matrices, or the ones configured here.
  paper_data: shipped

# The board power study.
power:
  # Whether the default target and the report include this study. Unless set, they do if the config gives data
  # to this study, or to none.
  enabled: null
  # Seeds every random step of the analysis. Changing it measures nothing. A list gives repeats, from which a
  # sweep takes its intervals. [sweep]
  seed: 0
  # Power tables (CSV, TSV or Parquet), or folders of stored board runs such as another project's
  # `results/power/measurements/runs`. Those with the same events are pooled, with the boards' runs too.
  tables: []
  # Time series, or logs of perf and a meter, with what must be said to read them. They are pooled as tables
  # are.
  logs: []
  # Public data sets. Each is modelled on its own.
  datasets: []
  # Boards to measure.
  boards: []
  # What runs on the boards.
  campaign:
    # A workload table. The default is the bundled programs, unless `workloads` lists some.
    workload_table: null
    # Workloads besides those of `workload_table`.
    workloads: []
    # The names of the workloads to run. The default is all.
    only: []
    # Each workload runs at each of these thread counts.
    threads: [1, 2, 4]
    # Runs of each workload, thread count and frequency.
    repeats: 1
    # The length of the idle baseline, taken at each frequency and repeat; 0 leaves it out.
    idle_seconds: 10.0
    # A shorter workload is started again and again until this much time has passed.
    min_seconds: 3.0
    # A longer run is stopped, and fails.
    time_limit_seconds: 600.0
    # The rest before each run.
    cooldown_seconds: 5.0
    # The rest goes on while the board is hotter than this.
    cooldown_celsius: 60.0
    # The longest wait for `cooldown_celsius`.
    max_cooldown_seconds: 120.0
    # Seeds the order of the runs. Changing it measures nothing.
    shuffle_seed: 0
    # Runs with these flags are not fitted. Failed runs, all-zero counts and implausible power never are.
    exclude: [throttled, guessed_shunt]
  # Fits the predictors of the paper's model 2, beside least squares: `svr`, `gaussian_process`,
  # `bayesian_ridge`, `kernel_ridge`, `gradient_boosting`, `ridge_cv`, or a scikit-learn estimator of your own
  # as `MODULE:NAME` or `FILE.py:NAME`. It is validated and never stored. Changing it touches no board.
  # [sweep]
  regressor: linear
  # How many events the physical and recommended models may choose, beside cycles. The default is all. [sweep]
  max_events: null
  # Workloads that do the same work at every setting, by name or pattern; `["*"]` is all. They get advice on
  # energy, as do runs that record their work.
  fixed_work: []
  # The share of runs that a prediction interval should hold. [sweep]
  interval_level: 0.9
  # Programs in the synthetic table, each with six runs. It is used only if there is no other data.
  synthetic_programs: 23

# Whether the report includes the papers' figures and the reproduction scorecard.
scorecard: true

# Tries of a job that its surroundings fail (memory, run time, network, ssh) before the study goes on.
attempts: 3

# Downloads and builds, shared between projects; compute nodes must see it. Unless set, `$PERFATLAS_CACHE` or
# `~/.cache/perfatlas`.
cache_dir: null

# Temporary files of jobs. Unless set, `$PERFATLAS_SCRATCH` or the system's temporary folder.
scratch_dir: null

# The encoding of tables and logs that are not Unicode, such as cp1252 or cp932. Unless set, it is guessed.
encoding: null

# How figures look. Changing it draws them again, and repeats no analysis.
figures:
  # `one-column` (3.4 inches), `two-column` (7.2 inches), or your page's own width in inches.
  width: two-column
  # The lettering. `serif` matches a text set in Times.
  style: sans
  # The size of labels, in points. Unless set, 9, or 8 in figures narrower than 5 inches.
  font_size: null
  # A Matplotlib style sheet, which is applied last.
  style_file: null

# Variables that your workloads set, and whose values the report and the stored config may show.
not_secret: []

# What jobs ask of a cluster.
cluster:
  # The account to charge. Under `pjsub`, the group.
  account: null
  # The partition, queue or resource group to submit to.
  partition: null
  # What timing jobs ask for, so that all run on one CPU model: a constraint of Slurm's (`sbatch -C`), or
  # `RESOURCE=VALUE` for the other schedulers.
  node_type: null
  # The longest run time that a job asks for, however often it is retried.
  max_minutes: 2880
  # The most memory that a job asks for, however often it is retried.
  max_mem_mb: 128000
  # Measurements whose limits add up to less than this share an allocation with others.
  short_job_minutes: 30.0
  # Further words for `qsub` or `pjsub`, such as `[-P, my-project]`.
  submit_options: []
  # Grid Engine's parallel environment (`qsub -pe`) for jobs of several threads or ranks.
  parallel_environment: smp
  # Whether `pjsub` is asked for cores and memory (`vnode`) rather than for a whole node for each job.
  virtual_nodes: false
