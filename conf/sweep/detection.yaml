# @package _global_
# Luengo et al., Fig. 2
defaults:
  - override /signals: sparse

sweep:
  name: detection
  task: identify
  axis: signals.snr
  points: [10, 12, 16, 20, 25, 30, 35, 40, 50, 60]
  by:
    matrix: [luengo_11, luengo_12]
  measures: [detection]
methods: [mdl, mdl_tuned, bernoulli_gaussian]
