# What solver_data.py measures: for each part, a list of `solver` configs.
# The folders hold your copies of the matrices, as GROUP/NAME.mtx.

timings: # the paper's 24
  - &paper
    matrices: [suitesparse]
    threads: 2
    stopping: screened
    time_limit: 10
    repeat_seconds: 0.2

again: # the same matrices, to see how often the winner changes
  - <<: *paper
    stopping: early

corpus: # the methods of solve, and solve itself
  - &ours
    candidates: [ours]
    right_hand_side: random
    repeats: 3
    repeat_seconds: 0.1
    time_limit: 2
    matrices: [suitesparse, interior-point]
  - &generated
    <<: *ours
    matrices: []
    time_limit: 4
    problems: {rows: [10000, 30000]}
  - <<: *generated
    problems:
      rows: [130000]
      kinds: [stencil2d, stencil3d, poisson2d, poisson3d, jumps2d, jumps3d, anisotropy2d, heat3d,
              elasticity2d, elasticity3d, plate2d, convection2d, convection3d, stokes2d, darcy2d, control2d,
              helmholtz2d, helmholtz3d, maxwell2d, neighbours]
