# @package _global_
# The sizes of Liu et al.'s Fig. 3, on speech
defaults:
  - override /signals: speech

sweep:
  name: speech_size
  axis: size
  points: [2x3, 3x4, 3x5, 3x6, 4x5, 4x6, 4x7, 4x8]
methods: [ar_kalman, mln, disjoint, nondisjoint]
