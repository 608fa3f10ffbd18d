# @package _global_
# Liu et al., Fig. 4
sweep:
  name: snr
  axis: signals.snr
  points: [10, 15, 20, 25, 30, 35, 40, 45, 50]
methods: [ar_kalman, ar_kalman_true, mln, disjoint, nondisjoint]
