# @package _global_
# Liu et al., Fig. 7
defaults:
  - override /signals: speech

sweep:
  name: speech_order
  axis: order
  points: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
methods: [ar_kalman, mln, disjoint, nondisjoint]
