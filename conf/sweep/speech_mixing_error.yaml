# @package _global_
# Liu et al., Fig. 9
defaults:
  - override /signals: speech

sweep:
  name: speech_mixing_error
  axis: signals.mixing_error
  points: [-50, -45, -40, -35, -30, -25, -20, -15, -10]
methods: [ar_kalman, mln, disjoint, nondisjoint]
