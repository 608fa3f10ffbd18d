# @package _global_
# Liu et al., Fig. 8
defaults:
  - override /signals: speech

sweep:
  name: speech_snr
  axis: signals.snr
  points: [10, 15, 20, 25, 30, 35, 40, 45, 50]
methods: [ar_kalman, mln, disjoint, nondisjoint]
