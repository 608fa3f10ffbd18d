# @package _global_
# Liu et al., Fig. 5
sweep:
  name: mixing_error
  axis: signals.mixing_error
  points: [-50, -45, -40, -35, -30, -25, -20, -15, -10]
methods: [ar_kalman, ar_kalman_true, mln, disjoint, nondisjoint]
