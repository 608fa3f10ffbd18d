# @package _global_
# Luengo et al., Fig. 3
defaults:
  - override /signals: sparse

sweep:
  name: estimation
  task: identify
  axis: signals.snr
  points: [10, 15, 20, 25, 30, 35, 40]
  by:
    matrix: [luengo_11, luengo_12]
    n_samples: [1000, 5000, 10000]
  measures: [matrix_nmse]
signals:
  sparsity: 0.8
methods: [mdl_known_count, bernoulli_gaussian, cramer_rao]
method:
  bernoulli_gaussian:
    max_trials: 50
trials: 2500
