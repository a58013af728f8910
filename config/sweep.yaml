# An example sweep: ./run --configfile config/sweep.yaml
# Add -n to see first how many measurements it adds.

scorecard: false

locality:
  line_size: [1, 64] # one trace holds both,
  clusters: [3, 5] # so these four variants trace nothing new

solver:
  generated: 10
  variants: # two named variants instead of a cross product of four
    - { name: short, restart: 10, rtol: 1.0e-6 }
    - { name: paper, restart: 30, rtol: 1.0e-8 }

power:
  enabled: false
