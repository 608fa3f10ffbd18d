# @package _global_
# Liu et al., Fig. 3. A point MxQ sets signals.n_sensors and signals.n_sources.
sweep:
  name: size
  axis: size
  points: [2x3, 3x4, 3x5, 3x6, 4x5, 4x6, 4x7, 4x8]
methods: [ar_kalman, ar_kalman_true, mln, disjoint, nondisjoint]
