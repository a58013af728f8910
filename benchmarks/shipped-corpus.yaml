# The shipped corpus, for selection_corpus.py: a list of `solver` configs.
- &common
  candidates: [ours]
  right_hand_side: random
  repeats: 3
  repeat_seconds: 0.1
  time_limit: 5
  problems: {rows: [10000]}
- <<: *common
  problems:
    rows: [30000]
    kinds: [stencil2d, stencil3d, poisson2d, poisson3d, jumps2d, jumps3d, anisotropy2d, heat3d, elasticity2d,
            elasticity3d, plate2d, convection2d]
- <<: *common
  time_limit: 2.5
  problems:
    rows: [130000]
    kinds: [stencil3d, jumps2d, convection2d, neighbours, darcy2d, heat3d, pagerank, maxwell2d, helmholtz2d,
            power_grid, convection3d, social, anisotropy2d, poisson3d, elasticity2d, plate2d, poisson2d, jumps3d]
- <<: *common
  time_limit: 1.5
  problems:
    rows: [30000]
    kinds: [stokes2d, control2d, helmholtz3d, convection3d, helmholtz2d, darcy2d, maxwell2d, neighbours,
            power_grid, social, pagerank]
- <<: *common
  problems: {rows: [1000000], kinds: [stencil2d, stencil3d]}
- <<: *common
  problems: {rows: [400000], kinds: [convection2d, heat3d]}
- <<: *common
  problems: null
  matrices: [matrices]  # your copies of real matrices, as GROUP/NAME.mtx
  exclude: [HB/can_24, HB/jgl009, NIST_SPARSKIT/fidapm05]  # under 100 rows
  time_limit: 2
  repeat_seconds: 0.03
