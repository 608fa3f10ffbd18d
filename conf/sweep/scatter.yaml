# @package _global_
# Luengo et al., Fig. 1
defaults:
  - override /signals: sparse

sweep:
  name: scatter
  task: identify
  axis: signals.snr
  points: [25]
  measures: [detection, matrix_nmse]
  figure: scatter
  excerpt: ${signals.n_samples}
signals:
  matrix: luengo_12
methods: [mdl]
trials: 1
