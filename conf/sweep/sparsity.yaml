# @package _global_
# Counting, estimating and recovering on the same sparse sources
defaults:
  - override /signals: sparse

sweep:
  name: sparsity
  axis: signals.sparsity
  points: [0.5, 0.6, 0.7, 0.8, 0.9, 0.95]
  measures: [detection, sir, sdr, matrix_nmse, sar, nmse]
signals:
  matrix: random
  n_sensors: 2
  n_sources: 3
  min_norm: 1  # MLN presumes unit columns, and never uses one that is much shorter than the others
methods:
  [ar_kalman, mln, disjoint, bernoulli_gaussian, bernoulli_gaussian_blind, mdl, mdl_tuned]
